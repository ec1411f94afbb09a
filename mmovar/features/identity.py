"""Digests of what features depend on: a video, the steps that make pixels of it, and weights."""

import inspect
import json
import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmovar.video.files import StrPath
from mmovar.video.segments import split_segment

_END_BYTES = 2**16
_LEAVE_PIXELS_ALONE = ('AttachVocabulary', 'PackActionInputs')


def video_digest(video: StrPath) -> str | None:
    """Identify a file, a folder of frames or a segment, or return None if it can't be read.

    A file goes by its size, its time of change and the bytes at both ends, so it may be moved.
    """
    name, times = split_segment(video)
    path = Path(name)
    try:
        if path.is_dir():
            frames = sorted((file.name, *_size_and_time(file)) for file in path.glob('[!.]*'))
            return _digest([str(path.resolve()), frames, times])
        if not path.is_file():
            return None
        size, changed = _size_and_time(path)
        with path.open('rb') as file:
            ends = sha256(file.read(_END_BYTES))
            file.seek(max(size - _END_BYTES, 0))
            ends.update(file.read(_END_BYTES))
    except (OSError, ValueError):
        return None
    return _digest([size, changed, ends.hexdigest(), times])


def pipeline_digest(transforms: Iterable[Any]) -> str:
    """Identify built transforms, in which defaults are filled in and spelling has gone."""
    return _digest([step for step in transforms if type(step).__name__ not in _LEAVE_PIXELS_ALONE])


def weights_digest(weights: Iterable[Tensor]) -> str:
    """Identify weights by their values, whatever their names and order."""
    contents = (weight.detach().cpu().contiguous().view(-1).view(torch.uint8) for weight in weights)
    return _digest(sorted(sha256(content.numpy().data).hexdigest() for content in contents))


def _size_and_time(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | Tensor):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if inspect.isroutine(value) or inspect.isclass(value):
        return value.__qualname__
    if hasattr(value, '__dict__') and not isinstance(value, os.PathLike):
        # MMAction2's openers make their file client when they first run.
        settings = {name: each for name, each in vars(value).items() if name != 'file_client'}
        return [type(value).__name__, settings]
    return repr(value)
