"""Launch attention.c, on windows cut into tiles of as many queries as a vector has lanes."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.cpu.library import floats, library
from mmovar.ops.kernel import Kernel
from mmovar.ops.windows import plan_windows


@functools.lru_cache(maxsize=32)
def _plan_tiles(
    grid: tuple[int, int], window: int, shift: int, lanes: int
) -> tuple[int | Tensor, ...]:
    """Return the kernel's fields from ``tiles`` to ``offsets``."""
    plan = plan_windows(grid, window, shift, torch.device('cpu'))
    count = plan.patches.shape[1]
    patches = plan.patches.flatten()
    # The places of a group all see each other. A shifted window holds up to four groups.
    groups = (plan.regions + 4 * torch.arange(count)).flatten()
    tiles: list[list[int]] = [[]]
    for group in groups.unique():
        members = ((groups == group) & (patches < grid[0] * grid[1])).nonzero()[:, 0].tolist()
        for start in range(0, len(members), lanes):
            run = members[start : start + lanes]
            if len(tiles[-1]) + len(run) > lanes:
                tiles.append([])
            tiles[-1] += run

    queries, keys, offsets = [], [], []
    for asking in map(torch.tensor, tiles):
        seen = torch.isin(groups, groups[asking]).nonzero()
        rows = plan.offsets[asking // count, seen // count]
        rows = rows.masked_fill(groups[asking] != groups[seen], -1)
        queries.append(F.pad(patches[asking], (0, lanes - len(asking)), value=-1))
        offsets.append(F.pad(rows, (0, lanes - len(asking)), value=-1))
        keys.append(patches[seen[:, 0]])
    lengths = [len(listed) for listed in keys]
    starts = [torch.tensor([0, *lengths]).cumsum(0)]
    arrays = [torch.cat(pieces).int() for pieces in (queries, starts, keys, offsets)]
    return len(tiles), sum(lengths), max(lengths), *arrays


def _sizes(qkv: Tensor, table: Tensor, window: int, shift: int) -> tuple[int | Tensor, ...]:
    _, height, width, triple = qkv.shape
    tiles = _plan_tiles((height, width), window, shift, library().lanes)
    return height * width, triple // 3, table.shape[1], len(table), *tiles


def _forward(qkv: Tensor, bias: Tensor, table: Tensor, window: int, shift: int) -> Tensor:
    inputs = floats(qkv, bias, table)
    out = inputs[0].new_empty(_output_shape(qkv))
    library().launch(
        'attention_forward', len(qkv), *_sizes(qkv, table, window, shift), *inputs, out
    )
    return out


def _backward(
    grad: Tensor, qkv: Tensor, bias: Tensor, table: Tensor, window: int, shift: int
) -> list[Tensor]:
    grad, *inputs = floats(grad, qkv, bias, table)
    sizes, grad_qkv = _sizes(qkv, table, window, shift), torch.empty_like(inputs[0])
    sums = [library().zero_sums(len(qkv), *tensor.shape) for tensor in (bias, table)]
    library().launch('attention_backward', len(qkv), *sizes, *inputs, grad_qkv, grad, *sums)
    return [grad_qkv, *(part.sum(0) for part in sums)]


def _output_shape(qkv: Tensor) -> tuple[int, ...]:
    return *qkv.shape[:-1], qkv.shape[-1] // 3


attention = Kernel('c_attention', _forward, _backward, _output_shape)
