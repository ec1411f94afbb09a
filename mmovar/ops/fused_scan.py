"""Mamba's scan as two kernels with a matrix product between them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu import scan as cpu
from mmovar.ops.cpu.library import WIDEST_VECTOR
from mmovar.ops.kernel import Kernel
from mmovar.ops.scan_weights import ScanWeights


def c_scan(x: Tensor, gate: Tensor, weights: ScanWeights) -> Tensor:
    """See :func:`mmovar.ops.mamba_scan`."""
    channels = x.shape[-1]
    spare = -channels % WIDEST_VECTOR
    if not spare:
        return _run(cpu.conv, cpu.scan, x, gate, weights)
    padded = ScanWeights(
        *(
            F.pad(
                weight, (0, spare) if name == 'select' else (0, 0) * (weight.ndim - 1) + (0, spare)
            )
            for name, weight in zip(ScanWeights._fields, weights, strict=True)
        )
    )
    return c_scan(F.pad(x, (0, spare)), F.pad(gate, (0, spare)), padded)[..., :channels]


def triton_scan(x: Tensor, gate: Tensor, weights: ScanWeights) -> Tensor:
    """See :func:`mmovar.ops.mamba_scan`."""
    from mmovar.ops.gpu import scan as gpu  # Not every installation has Triton.

    return _run(gpu.conv, gpu.scan, x, gate, weights)


def _run(conv: Kernel, scan: Kernel, x: Tensor, gate: Tensor, weights: ScanWeights) -> Tensor:
    # B and C depend on all of a step's convolved channels, so the convolution has to come first.
    u = conv(x, weights.conv.t(), weights.conv_bias)
    # At rank 1, a plain transpose's gradient has strides that DistributedDataParallel warns of.
    step = weights.step.flatten().view_as(weights.step).t()
    rows = [step, weights.step_bias[None], weights.decay.t(), weights.skip[None]]
    stacked = torch.cat([row.float() for row in rows])
    rank, states = weights.step.shape[1], weights.decay.shape[1]
    return scan(u, gate, F.linear(u, weights.select), stacked, rank, states)
