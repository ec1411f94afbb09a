"""Kernels: one reference, and the fast back ends behind one function."""

from mmovar.ops.backends import available_backends, check_backend, pick_backend
from mmovar.ops.scan import mamba_scan
from mmovar.ops.scan_weights import ScanWeights
