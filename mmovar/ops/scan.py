"""Mamba's scan, behind one function."""

from torch import Tensor

from mmovar.ops import torch_scan
from mmovar.ops.scan_weights import ScanWeights


def mamba_scan(x: Tensor, gate: Tensor, weights: ScanWeights, backend: str | None = None) -> Tensor:
    """Run all of a Mamba block that lies between its two projections."""
    return torch_scan.mamba_scan(x, gate, weights)
