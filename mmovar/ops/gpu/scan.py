"""Launch the Triton kernels."""

import math
from typing import Any

import torch
import triton
from torch import Tensor

from mmovar.ops.gpu import kernels
from mmovar.ops.kernel import Kernel

BLOCK_ROWS = 64
# One warp scans this many channels, so its sums need no exchange with other warps.
BLOCK_E = 32
# Enough programs to fill a large GPU, and a bound on the states that they hold at once.
BACKWARD_PROGRAMS = 2048
HISTORY_VALUES = 2**26


def _launch(kernel: Any, programs: int, *arguments: Any, **options: Any) -> None:
    """Run ``programs`` programs for each block of channels, on the first tensor's device."""
    channels = arguments[0].shape[-1]
    arguments = tuple(x.contiguous() if isinstance(x, Tensor) else x for x in arguments)
    with torch.cuda.device_of(arguments[0]):
        kernel[programs, triton.cdiv(channels, BLOCK_E)](
            *arguments, E=channels, BLOCK_E=BLOCK_E, **options
        )


def _launch_conv(kernel: Any, x: Tensor, taps: Tensor, *others: Tensor, **options: Any) -> None:
    rows = math.prod(x.shape[:3])
    arguments = (x, taps, *others, rows, *x.shape[1:3])
    _launch(kernel, _row_blocks(x), *arguments, K=len(taps), BLOCK_ROWS=BLOCK_ROWS, **options)


def _row_blocks(x: Tensor) -> int:
    return triton.cdiv(math.prod(x.shape[:3]), BLOCK_ROWS)


def _conv_forward(x: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    _launch_conv(kernels.conv, x, taps, bias, out, out, out, BACKWARD=False)
    return out


def _conv_backward(grad: Tensor, x: Tensor, taps: Tensor, bias: Tensor) -> list[Tensor]:
    inner, grad_x = x.new_empty(x.shape, dtype=torch.float32), x.new_empty(x.shape)
    sums = inner.new_empty(_row_blocks(x), len(taps) + 1, len(bias))
    _launch_conv(kernels.conv, x, taps, bias, inner, grad, sums, BACKWARD=True)
    _launch_conv(kernels.conv_transposed, inner, taps, grad_x)
    return [grad_x, sums[:, :-1].sum(0), sums[:, -1].sum(0)]


def _scan_options(rank: int, states: int) -> dict[str, int]:
    block_r, block_s = map(triton.next_power_of_2, (rank, states))
    return dict(R=rank, S=states, BLOCK_R=block_r, BLOCK_S=block_s, num_warps=1)


def _scan_forward(
    u: Tensor, gate: Tensor, selected: Tensor, weights: Tensor, rank: int, states: int
) -> Tensor:
    batch, length, places, _ = u.shape
    out = u.new_empty(u.shape)
    arguments = (u, gate, selected, weights, out, length, places)
    _launch(kernels.scan_forward, batch * places, *arguments, **_scan_options(rank, states))
    return out


def _scan_backward(
    grad: Tensor, u: Tensor, gate: Tensor, selected: Tensor, weights: Tensor, rank: int, states: int
) -> list[Tensor]:
    batch, length, places, channels = u.shape
    options = _scan_options(rank, states)
    blocks = triton.cdiv(channels, BLOCK_E)
    kept = blocks * length * options['BLOCK_S'] * BLOCK_E
    programs = max(1, min(batch * places, BACKWARD_PROGRAMS // blocks, HISTORY_VALUES // kept))
    grad_u, grad_gate = u.new_empty(u.shape), gate.new_empty(u.shape)
    grad_selected, sums, history = (
        u.new_empty(shape, dtype=torch.float32)
        for shape in (
            (batch, length, places, blocks, selected.shape[-1]),
            (programs, *weights.shape),
            (programs, kept),
        )
    )
    tensors = (u, gate, selected, weights, grad, grad_u, grad_gate, grad_selected, sums, history)
    _launch(kernels.scan_backward, programs, *tensors, batch * places, length, places, **options)
    return [grad_u, grad_gate, grad_selected.sum(3), sums.sum(0)]


conv = Kernel('triton_conv', _conv_forward, _conv_backward)
scan = Kernel('triton_scan', _scan_forward, _scan_backward)
