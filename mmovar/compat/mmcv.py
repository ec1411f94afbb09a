"""mmcv-lite warns, on import, that it lacks compiled operators. Nothing here uses them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from mmovar.compat.import_hooks import around_import
from mmovar.compat.record import record


def install() -> None:
    around_import('mmcv.cnn.bricks.transformer', _without_advice_to_install_mmcv)


@contextmanager
def _without_advice_to_install_mmcv(module: ModuleType) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention``')
        yield
    record('mmcv', 'its advice to install compiled operators silenced')
