"""Mamba's scan, behind one function."""

import torch
from torch import Tensor

from mmovar.ops.fused_scan import c_scan, triton_scan
from mmovar.ops.mamba_ssm_scan import mamba_ssm_scan
from mmovar.ops.scan_weights import ScanWeights
from mmovar.ops.torch_scan import torch_scan

# In order of preference.
SCANS = {'triton': triton_scan, 'mamba-ssm': mamba_ssm_scan, 'c': c_scan, 'torch': torch_scan}


def mamba_scan(x: Tensor, gate: Tensor, weights: ScanWeights, backend: str) -> Tensor:
    """Run all of a Mamba block that lies between its two projections.

    ``x``, ``gate`` and the result are ``[N, L, P, E]``: N·P sequences of L steps, so that a volume
    is scanned along time as it lies. With the state ``h`` starting at zero::

        u = SiLU(conv(x));  δ, B, C = select·u;  Δ = softplus(step·δ + step_bias)
        h = exp(Δ·A)·h + Δ·u·B;  result = (C·h + D·u)·SiLU(gate)

    The state has at least single precision. ``backend`` comes from :func:`pick_backend`.
    """
    return SCANS['torch' if x.dtype == torch.float64 else backend](x, gate, weights)
