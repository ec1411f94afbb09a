"""Read what MMAction2's code was given, where it doesn't pass that on."""

import inspect
from collections.abc import Iterator
from typing import Any


def callers_variables() -> Iterator[dict[str, Any]]:
    """Yield the local variables of each function that is running, the innermost first."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield dict(frame.f_locals)
