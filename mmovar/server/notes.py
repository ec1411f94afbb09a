"""Bring a warning to the client whose work raised it, and not only to the terminal."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_NOTES: ContextVar[list[str] | None] = ContextVar('notes', default=None)


@contextmanager
def routed() -> Iterator[None]:
    """Hold this for a server's life. Python's own way to catch warnings is for one thread."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
            if (notes := _NOTES.get()) is None or not issubclass(category, UserWarning):
                show(message, category, *place, **more)
            elif (text := str(message).encode(errors='replace').decode()) not in notes:
                notes.append(text)

        warnings.filterwarnings('always', category=UserWarning, module='mmovar')
        warnings.showwarning = route
        yield


@contextmanager
def noted() -> Iterator[list[str]]:
    token = _NOTES.set(notes := list[str]())
    try:
        yield notes
    finally:
        _NOTES.reset(token)
