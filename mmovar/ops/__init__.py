"""Kernels: one reference, and the fast back ends behind one function."""

from mmovar.ops.scan import mamba_scan
from mmovar.ops.scan_weights import ScanWeights

__all__ = ['ScanWeights', 'mamba_scan']
