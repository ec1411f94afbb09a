"""Digests of what features depend on: the steps that make pixels, and weights."""

import inspect
import json
import os
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from torch import Tensor

_LEAVE_PIXELS_ALONE = ('AttachVocabulary', 'PackActionInputs')


def pipeline_digest(transforms: Iterable[Any]) -> str:
    """Identify built transforms, in which defaults are filled in and spelling has gone."""
    return _digest([step for step in transforms if type(step).__name__ not in _LEAVE_PIXELS_ALONE])


def weights_digest(weights: Iterable[Tensor]) -> str:
    """Identify weights by their values, whatever their names and order."""
    contents = (weight.detach().cpu().contiguous().view(-1).view(torch.uint8) for weight in weights)
    return _digest(sorted(sha256(content.numpy().data).hexdigest() for content in contents))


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
