"""Import the libraries of inference seconds sooner, in a process that is ours alone."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any


def import_libraries() -> None:
    """Do nothing where PyTorch is loaded, as in a program that calls the commands."""
    if 'torch' in sys.modules:
        return
    # The million objects that imports make are never garbage, so don't search them for any.
    gc.disable()
    try:
        # They want it for text towers that mmovar refuses, and for an optimizer.
        with _standing_in('transformers', None):
            import_module('open_clip')
            import_module('mmengine.optim')
        # MMAction2 wants one function of it, for skeletons.
        with _standing_in('scipy.stats', SimpleNamespace(mode=_mode)):
            import_module('mmaction.datasets.transforms')
        import_module('mmovar.inference.scorer')
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _standing_in(name: str, module: Any) -> Iterator[None]:
    """A module of None makes its import fail."""
    sys.modules.setdefault(name, module)
    try:
        yield
    finally:
        if sys.modules[name] is module:
            del sys.modules[name]


def _mode(*arguments: Any, **options: Any) -> Any:
    return import_module('scipy.stats').mode(*arguments, **options)
