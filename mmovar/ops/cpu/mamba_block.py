"""Launch mamba_block.c."""

import math

import torch
from torch import Tensor

from mmovar.ops.cpu.library import floats, library
from mmovar.ops.scan_weights import ScanWeights


def mamba_block(
    x: Tensor, norm: Tensor, in_proj: Tensor, out_proj: Tensor, scan: ScanWeights, eps: float
) -> Tensor:
    """Return ``x + Mamba(RMSNorm(x))`` along L of ``[N, L, P, C]``, with no gradient."""
    assert (scan.conv.shape[1], scan.decay.shape[1]) == (4, 16), 'See TAPS and STATES in the C.'
    sequences = x.shape[0] * x.shape[2]
    sizes = sequences, *x.shape[1:], *scan.step.shape
    inputs = floats(x, norm, in_proj, out_proj, *scan)
    out = torch.empty_like(inputs[0])
    items = math.ceil(sequences / library().lanes)
    library().launch('mamba_block', items, *sizes, eps, *inputs, out)
    return out
