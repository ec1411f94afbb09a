"""Open-vocabulary action recognition for MMAction2.

Importing this package is cheap. It arranges for the upstream repairs in :mod:`mmovar.compat`;
the registered parts load when a config first names one.
"""

from typing import TYPE_CHECKING, Any

from mmovar import compat
from mmovar.config_files import config_path

if TYPE_CHECKING:
    from mmovar.inference.predictor import Predictor

__version__ = '0.2.0'
__all__ = ['Predictor', '__version__', 'config_path']

compat.install()


def __getattr__(name: str) -> Any:
    # Predictor brings PyTorch and MMAction2 with it.
    if name == 'Predictor':
        from mmovar.inference.predictor import Predictor

        return Predictor
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
