"""Norms and activations along the last axis, which is too short for PyTorch's CPU kernels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu import rowwise as cpu
from mmovar.ops.cpu.library import WIDEST_VECTOR


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float, backend: str) -> Tensor:
    if _fused(weight, backend):
        return cpu.norm(x, weight, bias, True, eps)
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def rms_norm(x: Tensor, weight: Tensor, eps: float, backend: str) -> Tensor:
    if _fused(weight, backend):
        return cpu.norm(x, weight, torch.zeros_like(weight), False, eps)
    return F.rms_norm(x, weight.shape, weight, eps)


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor, backend: str) -> Tensor:
    if _fused(bias, backend):
        return cpu.gelu(F.linear(x, weight), bias)
    return F.gelu(F.linear(x, weight, bias))


def _fused(row: Tensor, backend: str) -> bool:
    return backend == 'c' and row.dtype != torch.float64 and row.shape[0] % WIDEST_VECTOR == 0
