"""Attention over a frame and its two neighbours (MLKD-CLIP, Eq. 2)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def neighbour_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask_ends: bool = False
) -> Tensor:
    """Let frame t's queries attend to frames t−1, t and t+1. All are ``[B, T, heads, N, d]``.

    Beyond the clip's ends, keys and values are zero, and ``mask_ends`` takes them out of the
    softmax.
    """
    batch, frames, _, tokens, _ = queries.shape
    mask = None
    if mask_ends:
        present = torch.ones(1, frames, 1, tokens, 1, dtype=torch.bool, device=queries.device)
        mask = _with_neighbours(present).transpose(-1, -2).repeat(batch, 1, 1, 1)
    mixed = F.scaled_dot_product_attention(
        queries.flatten(0, 1), _with_neighbours(keys), _with_neighbours(values), attn_mask=mask
    )
    return mixed.unflatten(0, (-1, frames))


def _with_neighbours(tokens: Tensor) -> Tensor:
    """Map ``[B, T, heads, N, d]`` to ``[B·T, heads, 3N, d]``."""
    padded = F.pad(tokens, (0, 0, 0, 0, 0, 0, 1, 1))
    return torch.cat([padded[:, :-2], tokens, padded[:, 2:]], dim=3).flatten(0, 1)
