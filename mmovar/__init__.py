"""Open-vocabulary action recognition for MMAction2.

Importing this package is cheap. It arranges the repairs in :mod:`mmovar.config.upstream`. The
registered parts load when a config first names one, and the Python API when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmovar.config import upstream
from mmovar.config.packaged import config_path
from mmovar.errors import require

if TYPE_CHECKING:
    from mmovar.tasks.adapt.fitting import adapt
    from mmovar.tasks.evaluate.evaluation import evaluate
    from mmovar.tasks.predictor import Predictor
    from mmovar.tasks.search.archive import Archive as Archive

__version__ = '0.3.0'
# Not Archive, so that `import *` needs no extra.
__all__ = ['Predictor', '__version__', 'adapt', 'config_path', 'evaluate']
_TASKS = dict(
    Predictor='predictor',
    evaluate='evaluate.evaluation',
    adapt='adapt.fitting',
    Archive='search.archive',
)

upstream.install()


def __getattr__(name: str) -> Any:
    if name not in _TASKS:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    if name == 'Archive':
        require('search')
    return getattr(import_module(f'mmovar.tasks.{_TASKS[name]}'), name)
