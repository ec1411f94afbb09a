"""Launch norm.c and gelu.c. Channels must fill whole vectors."""

import math

import torch
from torch import Tensor

from mmovar.ops.cpu.library import floats, library
from mmovar.ops.kernel import Kernel


def _sizes(x: Tensor) -> tuple[int, int]:
    """The number of rows, and of vectors in each."""
    return math.prod(x.shape[:-1]), x.shape[-1] // library().lanes


def _norm_forward(x: Tensor, weight: Tensor, bias: Tensor, centred: bool, eps: float) -> Tensor:
    inputs = floats(x, weight, bias)
    (rows, blocks), out = _sizes(x), torch.empty_like(inputs[0])
    items = math.ceil(rows / library().lanes)
    library().launch('norm_forward', items, rows, blocks, centred, eps, *inputs, out)
    return out


def _norm_backward(
    grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor, centred: bool, eps: float
) -> list[Tensor]:
    grad, *inputs = floats(grad, x, weight, bias)
    (rows, blocks), grad_x = _sizes(x), torch.empty_like(grad)
    items = math.ceil(rows / library().lanes)
    sums = library().zero_sums(items, 2, len(weight))
    library().launch(
        'norm_backward', items, rows, blocks, centred, eps, *inputs, grad_x, grad, sums
    )
    return [grad_x, sums[:, 0].sum(0), sums[:, 1].sum(0)]


def _gelu_forward(x: Tensor, bias: Tensor) -> Tensor:
    inputs = floats(x, bias)
    out = torch.empty_like(inputs[0])
    library().launch('gelu_forward', *_sizes(x), *inputs, out)
    return out


def _gelu_backward(grad: Tensor, x: Tensor, bias: Tensor) -> list[Tensor]:
    grad, *inputs = floats(grad, x, bias)
    (rows, blocks), grad_x = _sizes(x), torch.empty_like(grad)
    sums = library().zero_sums(rows, len(bias))
    library().launch('gelu_backward', rows, blocks, *inputs, grad_x, grad, sums)
    return [grad_x, sums.sum(0)]


norm = Kernel('c_norm', _norm_forward, _norm_backward)
gelu = Kernel('c_gelu', _gelu_forward, _gelu_backward)
