"""Optimal transport between equal shares, as OST matches frames with sentences."""

import torch
from torch import Tensor

# A fixed number, since a test of convergence would make a clip's plan depend on its batch.
_ITERATIONS = 30


@torch.no_grad()
def transport_plan(scores: Tensor) -> Tensor:
    """Scale ``exp(scores) [..., R, C]`` to rows that sum to 1/R and columns that sum to 1/C."""
    rows, columns = scores.shape[-2:]
    plan = scores.float().softmax(dim=-1)
    for _ in range(_ITERATIONS):
        plan /= rows * plan.sum(dim=-1, keepdim=True)
        plan /= columns * plan.sum(dim=-2, keepdim=True)
    return plan
