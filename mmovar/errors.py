"""Errors that a user can put right. Each message names the place, the cause and the way out."""

from importlib.util import find_spec

_EXTRAS = dict(
    onnx=('onnx', 'onnxruntime', 'onnxscript'), search=('lancedb',), serve=('fastapi', 'uvicorn')
)


class MmovarError(Exception):
    """The base of them all. The command line prints these without a traceback."""


class InputError(MmovarError, ValueError):
    """A config, list, label file or argument can't be used as it is."""


class StorageError(InputError):
    """An index or the marks are damaged, or their disk is full."""


class WeightsError(MmovarError):
    """Weights are missing, unreadable or made for another model."""


class TrainingError(MmovarError):
    """A run can't go on: its loss diverged, too many videos are unreadable, or the disk is full."""


def lacking(extra: str) -> list[str]:
    return [name for name in _EXTRAS[extra] if find_spec(name) is None]


def require(extra: str, but: str = '') -> None:
    """Say how to get what an optional feature needs."""
    if missing := [name for name in lacking(extra) if name != but]:
        raise MmovarError(
            f"This needs mmovar's {extra} extra. Get it with: pip install {' '.join(missing)}"
        )
