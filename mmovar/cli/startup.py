"""What a command imports before it starts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mmovar.errors import InputError


def import_own(name: str) -> None:
    """Import a user's module, from the working directory too, or a file."""
    path = Path(name)
    folder, module = (path.parent, path.stem) if path.suffix == '.py' else (Path(), name)
    sys.path.append(str(folder.absolute()))
    is_file = path.suffix == '.py' and path.is_file() and '.' not in module
    if not (is_file or all(map(str.isidentifier, name.split('.')))):
        raise InputError(f"--import {name}: give a module's name, or a file NAME.py that exists.")
    try:
        place = Path(getattr(import_module(module if is_file else name), '__file__', None) or '')
    except ImportError as error:
        raise InputError(f'--import {name}: {error}. Check the name or the path.') from error
    if is_file and place.resolve() != path.resolve():
        raise InputError(f'--import {name}: Python has another module {module}. Rename the file.')


def import_libraries() -> None:
    """Import those of inference seconds sooner, in a process that has yet to load PyTorch."""
    if 'torch' in sys.modules:
        return
    with without_collecting():
        # They want it for text towers that mmovar refuses, and for an optimizer.
        with _standing_in('transformers', None):
            import_module('open_clip')
            import_module('mmengine.optim')
        # MMAction2 wants one function of it, for skeletons.
        with _standing_in('scipy.stats', SimpleNamespace(mode=_mode)):
            import_module('mmaction.datasets.transforms')
        import_module('mmovar.tasks.predictor')


@contextmanager
def without_collecting() -> Iterator[None]:
    """The million objects that imports make are never garbage, so don't search them for any."""
    gc.disable()
    try:
        yield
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
