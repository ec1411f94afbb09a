"""Launch mamba_block.c."""

import math

from torch import Tensor

from mmovar.ops.cpu.library import library
from mmovar.ops.cpu.whole import Block, sums_of
from mmovar.ops.scan_weights import ScanWeights


def mamba_block(
    x: Tensor, norm: Tensor, in_proj: Tensor, out_proj: Tensor, scan: ScanWeights, eps: float
) -> Tensor:
    """Return ``x + Mamba(RMSNorm(x))`` along L of ``[N, L, P, C]``."""
    assert (scan.conv.shape[1], scan.decay.shape[1]) == (4, 16), 'See TAPS and STATES in the C.'
    sequences, weights = x.shape[0] * x.shape[2], (norm, in_proj, out_proj, *scan)
    fields = sequences, *x.shape[1:], *scan.step.shape, eps
    sums = [sums_of(it, it is not scan.conv and it is not scan.decay) for it in weights]
    return Block('mamba_block', math.ceil(sequences / library().lanes), fields, sums)(x, *weights)
