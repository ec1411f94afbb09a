"""Open-vocabulary action recognition for MMAction2.

Importing this package is cheap. It arranges for the upstream repairs in :mod:`mmovar.compat`;
the registered parts load when a config first names one.
"""

from mmovar import compat
from mmovar.config_files import config_path

__version__ = '0.1.0'
__all__ = ['__version__', 'config_path']

compat.install()
