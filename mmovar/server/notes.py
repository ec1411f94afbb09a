"""Bring a warning to the client whose work raised it, and not only to the terminal."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

_NOTES: ContextVar[list[str] | None] = ContextVar('notes', default=None)
_REMEMBERED = 256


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
def noted(labels: Sequence[str]) -> Iterator[list[str]]:
    """Collect warnings. A model embeds the same labels once, so what it said of them is kept."""
    token = _NOTES.set(notes := list[str]())
    try:
        yield notes
    finally:
        _NOTES.reset(token)
        about = _about(tuple(labels))
        about.update(dict.fromkeys(it for it in notes if any(repr(each) in it for each in labels)))
        notes += [it for it in list(about) if it not in notes]


@lru_cache(_REMEMBERED)
def _about(labels: tuple[str, ...]) -> dict[str, None]:
    return {}
