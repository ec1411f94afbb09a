"""Decide when a kernel may stand in for a block or a part."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual
from torch.nn.utils.parametrize import type_before_parametrizations

from mmovar.errors import InputError

Part = TypeVar('Part', bound=nn.Module)
_PLAIN, _OURS = (nn.Linear, nn.Conv1d, nn.Conv2d), 'mmovar.layers.'


def plain(part: Part) -> Part:
    """Return a part whose weights a kernel reads without calling it, if that comes to the same."""
    if type_before_parametrizations(part) not in _PLAIN:
        raise InputError(
            f"The aggregator's kernels read this part's weights, so a {type(part).__name__} in its "
            'place would never run. Change its weight with torch.nn.utils.parametrize.'
        )
    return part


def runs_whole(block: nn.Module, x: Tensor, backend: str) -> bool:
    """Whether the ``c`` back end's kernel can stand in for a block. It keeps single precision."""
    return backend == 'c' and _may_skip_parts(block, x)


def runs_whole_in_half(block: nn.Module, x: Tensor) -> bool:
    """Whether a GPU's kernel can, whose products are in float16, and which has no derivatives."""
    is_half = torch.is_autocast_enabled() and torch.get_autocast_dtype('cuda') == torch.float16
    return is_half and not torch.is_grad_enabled() and _may_skip_parts(block, x)


def _may_skip_parts(block: nn.Module, x: Tensor) -> bool:
    """A kernel for a whole block is hidden from the compiler.

    It calls none of the parts, so it would skip their hooks, and whatever took the place of one.
    """
    if torch.compiler.is_compiling():
        return False
    parts = [part for child in block.children() for part in child.modules()]
    kinds = {type(part) for part in parts} - {*_PLAIN, nn.LayerNorm, nn.RMSNorm, nn.ModuleList}
    if not all(kind.__module__.startswith(_OURS) for kind in kinds):
        return False
    return not any(part._forward_hooks or part._forward_pre_hooks for part in parts) and all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.device == x.device
        and tensor.dtype == torch.float32
        and unpack_dual(tensor).tangent is None
        for tensor in (x, *block.parameters())
    )
