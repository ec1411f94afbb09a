"""Python 3.14 has no ``pkgutil.find_loader``, which MMEngine and mmcv call."""

import pkgutil
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace

from mmovar.compat.import_hooks import after_import
from mmovar.compat.record import record

CALLERS = ('mmengine.utils.dl_utils.misc', 'mmcv.utils.ext_loader')


def install() -> None:
    if not hasattr(pkgutil, 'find_loader'):
        for name in CALLERS:
            after_import(name, _look_for_operators_with_importlib)


def _look_for_operators_with_importlib(module: ModuleType) -> None:
    # Each asks only whether the answer is None. Other libraries keep the real pkgutil.
    vars(module).update(pkgutil=SimpleNamespace(find_loader=find_spec))
    package = module.__name__.partition('.')[0]
    record(package, f'{module.__name__} works without pkgutil.find_loader')
