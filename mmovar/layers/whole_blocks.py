"""Decide when a block runs as one kernel."""

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual


def runs_whole(block: nn.Module, x: Tensor, backend: str) -> bool:
    """Whether the ``c`` back end's kernel for a whole block can stand in for the block's parts.

    It has no derivatives, works in single precision, and is hidden from the compiler. It calls
    none of the parts, so it would skip their hooks.
    """
    if backend != 'c' or torch.compiler.is_compiling() or torch.is_autocast_enabled('cpu'):
        return False
    parts = [part for child in block.children() for part in child.modules()]
    return not any(part._forward_hooks or part._forward_pre_hooks for part in parts) and all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and unpack_dual(tensor).tangent is None
        for tensor in (x, *block.parameters())
    )
