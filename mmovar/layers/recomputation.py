"""Run a chunk again in the backward pass, in place of keeping its activations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.checkpoint import checkpoint


def recomputed(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], weights: Sequence[Tensor]
) -> Tensor:
    """Return ``function(*inputs)``, which may use ``weights`` but no random numbers."""
    if not (torch.compiler.is_compiling() or inputs[0].is_meta):
        return _OneNode.apply(function, len(inputs), *inputs, *weights)
    return checkpoint(function, *inputs, use_reentrant=False, preserve_rng_state=False)


class _OneNode(torch.autograd.Function):
    """Recomputation that adds a single node to the graph, so its first pass can run whole blocks.

    ``checkpoint`` keeps a node for every operation. On a CPU those small blocks settle in the space
    that activations have freed, which then fits no activation, and the heap grows with each chunk.
    The weights are inputs here, so, as with ``use_reentrant=False``, they get their gradients
    behind frozen inputs too, and DDP sees each only once.
    """

    @staticmethod
    def forward(ctx: Any, function: Callable[..., Tensor], count: int, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors[:count])
        ctx.function, ctx.weights = function, tensors[count:]
        # A weight's cast that was cached in this pass would have no gradient.
        ctx.autocast = partial(
            torch.autocast,
            device := tensors[0].device.type,
            torch.get_autocast_dtype(device),
            torch.is_autocast_enabled(device),
            cache_enabled=False,
        )
        with ctx.autocast():
            return function(*tensors[:count])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [x.detach().requires_grad_(x.requires_grad) for x in ctx.saved_tensors]
        with torch.enable_grad(), ctx.autocast():
            output = ctx.function(*inputs)
        tensors = [*inputs, *ctx.weights]
        wanted = [x for x in tensors if x.requires_grad]
        gradients = iter(torch.autograd.grad(output, wanted, grad, allow_unused=True))
        return None, None, *(next(gradients) if x.requires_grad else None for x in tensors)
