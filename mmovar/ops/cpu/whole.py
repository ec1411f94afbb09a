"""Run a kernel for a whole block, whose backward pass needs only the block's input."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmovar.ops.cpu.library import floats, library


class Block(NamedTuple):
    """A kernel, its number of items, and its fields up to the input.

    Attributes:
        sums: For each weight, the rows and columns of its gradient's sums. See gradients.h.
        finish: Maps those sums to the weights' gradients, in any shape.
    """

    name: str
    items: int
    fields: Sequence[Any]
    sums: Sequence[tuple[int, int]]
    finish: Callable[[list[Tensor]], list[Tensor]] = list

    def __call__(self, x: Tensor, *weights: Tensor) -> Tensor:
        return _Run.apply(self, *floats(x, *weights))


def sums_of(weight: Tensor, is_product: bool = True) -> tuple[int, int]:
    """Only a matrix product's gradient has columns."""
    return (
        (len(weight), weight.shape[1]) if is_product and weight.ndim == 2 else (weight.numel(), 0)
    )


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, block: Block, *inputs: Tensor) -> Tensor:
        ctx.block, out = block, torch.empty_like(inputs[0])
        ctx.save_for_backward(*inputs)
        library().launch(block.name, block.items, *block.fields, *inputs, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        block, inputs, lanes = ctx.block, ctx.saved_tensors, library().lanes
        sizes = [rows * max(math.ceil(columns / lanes), 1) for rows, columns in block.sums]
        grad_x, sums = (
            torch.empty_like(inputs[0]),
            library().zero_sums(block.items, sum(sizes), lanes),
        )
        fields = *block.fields, *inputs, grad_x, *floats(grad), sums, sum(sizes)
        library().launch(f'{block.name}_backward', block.items, *fields)
        totals = [
            part.view(rows, -1)[:, :columns] if columns else part.sum(dim=1)
            for part, (rows, columns) in zip(sums.sum(dim=0).split(sizes), block.sums, strict=True)
        ]
        pairs = zip(block.finish(totals), inputs[1:], strict=True)
        return None, grad_x, *(total.reshape(weight.shape) for total, weight in pairs)
