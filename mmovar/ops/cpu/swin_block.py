"""Launch swin_block.c, on patches sorted into groups whose members all see each other."""

import functools
import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu.library import library
from mmovar.ops.cpu.whole import Block, sums_of
from mmovar.ops.windows import plan_windows


class SwinWeights(NamedTuple):
    """A Swin block's parameters, in timm's shapes. ``table`` holds the position bias."""

    table: Tensor
    norm1: Tensor
    norm1_bias: Tensor
    qkv: Tensor
    qkv_bias: Tensor
    proj: Tensor
    proj_bias: Tensor
    norm2: Tensor
    norm2_bias: Tensor
    fc1: Tensor
    fc1_bias: Tensor
    fc2: Tensor
    fc2_bias: Tensor


def swin_block(x: Tensor, weights: SwinWeights, window: int, shift: int, eps: float) -> Tensor:
    """Run a pre-norm Swin block on ``[N, H, W, C]``."""
    frames, height, width, channels = x.shape
    heads, lanes = weights.table.shape[1], library().lanes
    *counts, order, groups, offsets = _plan_groups((height, width), window, shift, lanes)
    fields = height * width, channels, len(weights.fc1), heads, *counts, order, groups, offsets, eps

    def into_table(sums: list[Tensor]) -> list[Tensor]:
        by_pair = sums[0].view(heads, -1).t()
        return [by_pair.new_zeros(weights.table.shape).index_add(0, offsets, by_pair), *sums[1:]]

    sums = [(heads * len(offsets) // lanes, lanes), *map(sums_of, weights[1:])]
    return Block('swin_block', frames, fields, sums, into_table)(x, *weights)


@functools.lru_cache(maxsize=32)
def _plan_groups(grid: tuple[int, int], window: int, shift: int, lanes: int) -> tuple[Any, ...]:
    """Return the kernel's fields from ``group_count`` to ``offsets``."""
    plan = plan_windows(grid, window, shift, torch.device('cpu'))
    order: list[int] = []
    groups: list[tuple[int, int, int, int]] = []
    offsets: list[int] = []
    # Groups of one shape share their position bias, which leaves more of the cache to the frame.
    first_pairs: dict[tuple[int, ...], int] = {}
    for patches, regions in zip(plan.patches.t(), plan.regions.t(), strict=True):
        real = patches < math.prod(grid)
        for region in regions[real].unique():
            members = ((regions == region) & real).nonzero()[:, 0]
            keys = torch.cat([members, ((regions == region) & ~real).nonzero()[:, 0]])
            rows = F.pad(plan.offsets[members, keys[:, None]], (0, -len(members) % lanes))
            layout = tuple(rows.flatten().tolist())
            if layout not in first_pairs:
                first_pairs[layout] = len(offsets) // lanes
                offsets += layout
            groups.append((len(order), len(members), len(keys), first_pairs[layout]))
            order += patches[members].tolist()
    arrays = (torch.tensor(x, dtype=torch.int32, device='cpu') for x in (order, groups, offsets))
    return len(groups), len(offsets) // lanes, len(plan.patches), *arrays
