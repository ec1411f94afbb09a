"""Run code around the import of a named module, without importing it now."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

Wrapper = Callable[[ModuleType], AbstractContextManager[None]]


class _WrappingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, wrapper: Wrapper) -> None:
        super().__init__(name, path)
        self.wrapper = wrapper

    def exec_module(self, module: ModuleType) -> None:
        with self.wrapper(module):
            super().exec_module(module)


class _WrappingFinder(MetaPathFinder):
    def __init__(self) -> None:
        self.wrappers: dict[str, Wrapper] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.wrappers:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _WrappingLoader(name, spec.loader.path, self.wrappers[name])
        return spec


class _AdvisingFinder(MetaPathFinder):
    """The last finder to be asked, which therefore sees only what is missing."""

    def __init__(self) -> None:
        self.advice: dict[str, str] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if name in self.advice:
            raise ModuleNotFoundError(self.advice[name], name=name)


_FINDER = _WrappingFinder()
_ADVISER = _AdvisingFinder()


def if_missing(name: str, advice: str) -> None:
    """Have the import of ``name`` fail with ``advice``, should it not be installed."""
    if _ADVISER not in sys.meta_path:
        sys.meta_path.append(_ADVISER)
    _ADVISER.advice[name] = advice


def around_import(name: str, wrapper: Wrapper) -> None:
    """Execute the module ``name`` inside ``wrapper(module)`` when it is imported."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _FINDER.wrappers[name] = wrapper


def after_import(name: str, repair: Callable[[ModuleType], None]) -> None:
    """Call ``repair(module)`` once the module ``name`` is imported: now, if it already is."""

    @contextmanager
    def repair_afterwards(module: ModuleType) -> Iterator[None]:
        yield
        repair(module)

    if name in sys.modules:
        repair(sys.modules[name])
    else:
        around_import(name, repair_afterwards)
