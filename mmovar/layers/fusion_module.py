"""MLKD-CLIP's feature fusion module (its Figure 4)."""

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.temporal_convolution import TemporalConvolution


class FusionModule(nn.Module):
    """A temporal convolution and self-attention within each frame. It starts as the identity.

    Args:
        temporal: ``'sequential'`` puts the convolution before the attention, ``'parallel'``
            beside it, and ``None`` leaves it out.
    """

    def __init__(self, width: int, heads: int, temporal: str | None = 'sequential') -> None:
        super().__init__()
        if temporal not in ('sequential', 'parallel', None):
            raise InputError(f"temporal is {temporal!r}; use 'sequential', 'parallel' or None.")
        self.heads = heads
        self.parallel = temporal == 'parallel'
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        last_maps = [self.out]
        self.temporal = None
        if temporal is not None:
            convolution = TemporalConvolution(width, width // 4)
            self.temporal = nn.Sequential(nn.LayerNorm(width), convolution)
            last_maps.append(convolution.up)
        for linear in last_maps:
            nn.init.zeros_(linear.weight)
            nn.init.zeros_(linear.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        """Refine tokens ``[B, T, N, C]``."""
        in_time = tokens if self.temporal is None else tokens + self.temporal(tokens)
        return in_time + self._attend(tokens if self.parallel else in_time)

    def _attend(self, tokens: Tensor) -> Tensor:
        queries, keys, values = rearrange(
            self.qkv(self.attention_norm(tokens)),
            'b t n (three heads d) -> three (b t) heads n d',
            three=3,
            heads=self.heads,
        )
        mixed = F.scaled_dot_product_attention(queries, keys, values)
        return self.out(rearrange(mixed, '(b t) heads n d -> b t n (heads d)', t=tokens.shape[1]))
