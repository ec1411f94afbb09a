"""Keep what a module computes from its weights alone, for as long as they stay the same."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import torch
from torch import nn

_MAX_CACHED = 64
Result = TypeVar('Result')


class WeightCache(Generic[Result]):
    """Clear it in the owner's ``train``: MMEngine's EMA changes weights without a trace."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Result] = {}

    def clear(self) -> None:
        self._results.clear()

    def get(self, owner: nn.Module, inputs: Hashable, compute: Callable[[], Result]) -> Result:
        """Return ``compute()``, which depends only on ``inputs`` and on the owner's weights."""
        weights = list(owner.parameters())
        may_learn = owner.training or torch.is_grad_enabled()
        if may_learn and any(weight.requires_grad for weight in weights):
            return compute()
        versions = tuple(
            (each.data_ptr(), each.is_inference() or each._version) for each in weights
        )
        device = weights[0].device.type
        can_cast = torch.amp.is_autocast_available(device)  # The meta device can't.
        modes = can_cast and torch.is_autocast_enabled(device), torch.is_inference_mode_enabled()
        key = (inputs, versions, modes)
        # Another thread may clear it at any time.
        if (result := self._results.get(key)) is None:
            if len(self._results) >= _MAX_CACHED:
                self._results.clear()
            result = self._results[key] = compute()
        return result
