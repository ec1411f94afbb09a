"""Which patches attend to which in a Swin block."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor


class Windows(NamedTuple):
    """A grid of P patches cut into V windows of A places each.

    Attributes:
        patches: ``[A, V]``, the patch at each place. P stands for padding.
        places: ``[P]``, each patch's position in the flattened ``patches``.
        regions: ``[A, V]``. Places in a window see each other only if their regions are equal.
        offsets: ``[A, A]``, the row of the position bias table for a query's and a key's place.
    """

    patches: Tensor
    places: Tensor
    regions: Tensor
    offsets: Tensor


def plan_windows(grid: tuple[int, int], window: int, shift: int, device: torch.device) -> Windows:
    """Lay out windows as timm does: roll the grid, then pad it at the bottom and the right.

    Along a side no longer than ``window`` there is one window and no shift. Such a window uses
    the middle of the bias table, so the same weights serve any grid.
    """
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return _plan(grid, window, shift, device)
    return _cached_plan(grid, window, shift, device)


def window_mask(plan: Windows, table: Tensor) -> Tensor:
    """Return what is added to the attention scores, ``[V, heads, A, A]``."""
    # The gradient of index_select, unlike that of indexing, is summed in a fixed order on the CPU.
    positions = table.t().index_select(1, plan.offsets.flatten()).view(-1, *plan.offsets.shape)
    regions = plan.regions.t()[:, None, :, None]
    return torch.where(regions == regions.transpose(2, 3), positions, -torch.inf)


@functools.lru_cache(maxsize=32)
def _cached_plan(grid: tuple[int, int], window: int, shift: int, device: torch.device) -> Windows:
    # A plan first made for inference may later serve training.
    with torch.inference_mode(False):
        return _plan(grid, window, shift, device)


def _plan(grid: tuple[int, int], window: int, shift: int, device: torch.device) -> Windows:
    height, width = grid
    rows, row_regions, row_places = _plan_side(height, window, shift, device)
    columns, column_regions, column_places = _plan_side(width, window, shift, device)
    (tall, down), (wide, across) = rows.shape, columns.shape

    def combine(of_rows: Tensor, of_columns: Tensor) -> Tensor:
        return (of_rows[:, None, :, None] + of_columns[None, :, None, :]).reshape(tall * wide, -1)

    padding = combine((rows >= height).long(), (columns >= width).long()) > 0
    patches = combine(rows * width, columns).masked_fill(padding, height * width)
    row_places = row_places % tall * (wide * down * across) + row_places // tall * across
    column_places = column_places % wide * (down * across) + column_places // wide
    y, x = torch.arange(tall, device=device), torch.arange(wide, device=device)
    return Windows(
        patches=patches,
        places=(row_places[:, None] + column_places).flatten(),
        regions=combine(row_regions * 2, column_regions),
        offsets=combine(
            (y[:, None] - y + window - 1) * (2 * window - 1), x[:, None] - x + window - 1
        ),
    )


def _plan_side(
    length: int, window: int, shift: int, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """Return coordinates and regions as ``[place, window]``, and each coordinate's rolled place."""
    if length <= window:
        window, shift = length, 0
    padded = -(-length // window) * window
    rolled = torch.arange(padded, device=device).view(-1, window).t()
    coordinates = torch.where(rolled < length, (rolled + shift) % length, rolled)
    places = (torch.arange(length, device=device) + (length - shift)) % length
    return coordinates, (rolled >= padded - shift).long(), places
