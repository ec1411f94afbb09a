"""Open-vocabulary action recognition for MMAction2.

Importing this package is cheap. It arranges for the upstream repairs in :mod:`mmovar.compat`;
the registered parts load when a config first names one.
"""

from typing import TYPE_CHECKING, Any

from mmovar import compat
from mmovar.config_files import config_path
from mmovar.extras import require

if TYPE_CHECKING:
    from mmovar.archive.archive import Archive as Archive
    from mmovar.inference.predictor import Predictor

__version__ = '0.2.0'
__all__ = ['Predictor', '__version__', 'config_path']  # Not Archive: `import *` needs no extra.

compat.install()


def __getattr__(name: str) -> Any:
    # Predictor brings PyTorch and MMAction2 with it.
    if name == 'Predictor':
        from mmovar.inference.predictor import Predictor

        return Predictor
    if name == 'Archive':
        require('search')
        from mmovar.archive.archive import Archive

        return Archive
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
