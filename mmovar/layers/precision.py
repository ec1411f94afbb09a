"""Keep a computation out of mixed precision."""

from contextlib import AbstractContextManager, nullcontext

import torch
from einops import einsum
from torch import Tensor


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """The meta device, on which multiply-adds are counted, has no autocast to turn off."""
    if torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


def exact_product(first: Tensor, second: Tensor, pattern: str) -> Tensor:
    """For cosines, which bfloat16 would round to logits a fifth apart, so that classes tie."""
    with without_autocast(first.device):
        return einsum(first.float(), second.float(), pattern)
