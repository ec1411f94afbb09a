"""Launch conv.c and scan.c. Channels must fill whole vectors."""

import torch
from torch import Tensor

from mmovar.ops.cpu.library import floats, library
from mmovar.ops.kernel import Kernel


def _sizes(x: Tensor) -> tuple[int, int, int, int]:
    """The number of sequences, then L, P and the vectors in a row."""
    batch, length, places, channels = x.shape
    return batch * places, length, places, channels // library().lanes


def _conv_forward(x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    inputs = floats(x, taps, bias)
    out = torch.empty_like(inputs[0])
    library().launch('conv_forward', *_sizes(x), len(taps), *inputs, out)
    return out


def _conv_backward(grad: Tensor, x: Tensor, taps: Tensor, bias: Tensor) -> list[Tensor]:
    grad, *inputs = floats(grad, x, taps, bias)
    sizes, grad_x = _sizes(x), torch.empty_like(grad)
    sums = library().zero_sums(sizes[0], len(taps) + 1, len(bias))
    library().launch('conv_backward', *sizes, len(taps), *inputs, grad_x, grad, sums)
    return [grad_x, sums[:, :-1].sum(0), sums[:, -1].sum(0)]


def _scan_forward(
    u: Tensor, gate: Tensor, selected: Tensor, weights: Tensor, rank: int, states: int
) -> Tensor:
    inputs = floats(u, gate, selected, weights)
    out = torch.empty_like(inputs[0])
    library().launch('scan_forward', *_sizes(u), rank, states, *inputs, out)
    return out


def _scan_backward(
    grad: Tensor, u: Tensor, gate: Tensor, selected: Tensor, weights: Tensor, rank: int, states: int
) -> list[Tensor]:
    grad, *inputs = floats(grad, u, gate, selected, weights)
    grad_u, *others = map(torch.empty_like, inputs[:3])
    sizes = _sizes(u)
    sums = library().zero_sums(sizes[0], *weights.shape)
    library().launch('scan_backward', *sizes, rank, states, *inputs, grad_u, grad, *others, sums)
    return [grad_u, *others, sums.sum(0)]


conv = Kernel('c_conv', _conv_forward, _conv_backward)
scan = Kernel('c_scan', _scan_forward, _scan_backward)
