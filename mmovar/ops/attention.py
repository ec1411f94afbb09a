"""Self-attention over short runs of tokens, without transposed copies of the volume."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.windows import plan_windows, window_mask


def window_attention(
    x: Tensor, weight: Tensor, bias: Tensor, table: Tensor, window: int, shift: int
) -> Tensor:
    """Swin's attention on ``[N, H, W, C]``, up to its output projection.

    ``weight`` and ``bias`` give q, k and v. ``table`` is ``[(2·window - 1)², heads]``.
    """
    _, height, width, channels = x.shape
    plan = plan_windows((height, width), window, shift, x.device)
    area, count = plan.patches.shape
    tokens = x.flatten(1, 2)
    if area * count > height * width:
        tokens = F.pad(tokens, (0, 0, 0, 1))
    # One gather does the roll, the padding and the partition.
    tokens = tokens.index_select(1, plan.patches.flatten()).unflatten(1, (area, count))
    mask = window_mask(plan, table).reshape(1, -1, area, area)
    out = attend(tokens, weight, bias, table.shape[1], mask)
    return out.flatten(1, 2).index_select(1, plan.places).view(-1, height, width, channels)


def attend(x: Tensor, weight: Tensor, bias: Tensor, heads: int, mask: Tensor | None) -> Tensor:
    """Attend along L of ``[N, L, P, C]``, adding ``mask`` ``[1, P·heads, L, L]`` to the scores."""
    _, length, places, channels = x.shape
    # With P counted among the heads, q, k and v are views, and one mask serves the whole batch.
    q, k, v = (
        F.linear(x, part, part_bias)
        .view(-1, length, places * heads, channels // heads)
        .transpose(1, 2)
        for part, part_bias in zip(weight.chunk(3), bias.chunk(3), strict=True)
    )
    out = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask.to(q.dtype))
    out = out.transpose(1, 2)
    if torch.compiler.is_exporting():
        # The exporter takes the fused kernel's layout for granted, then swaps that kernel out.
        out = out.clone(memory_format=torch.contiguous_format)
    return out.reshape(-1, length, places, channels)
