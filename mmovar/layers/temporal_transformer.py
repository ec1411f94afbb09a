"""Attention in place of Mamba (SimVA, Table 5, row F)."""

import torch
from torch import Tensor, nn

from mmovar.layers.feed_forward import FeedForward
from mmovar.layers.whole_blocks import plain
from mmovar.ops.attention import attend


class TemporalTransformer(nn.Module):
    """A pre-norm Transformer block over time, for each patch on its own.

    Sinusoids added to the attention's input tell it the frames' order, for any number of frames.
    """

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(channels)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        self.norm2 = nn.LayerNorm(channels)
        self.mlp = FeedForward(channels)

    def forward(self, z: Tensor, backend: str) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        order = _sinusoids(z.shape[1], z.shape[-1], z.device).to(z.dtype)
        x = self.norm1(z).flatten(2, 3) + order[:, None]
        qkv = plain(self.qkv)
        z = z + self.proj(attend(x, qkv.weight, qkv.bias, self.heads, None)).view_as(z)
        return z + self.mlp(self.norm2(z))


def _sinusoids(frames: int, channels: int, device: torch.device) -> Tensor:
    channel = torch.arange(channels, device=device)
    frequencies = 10_000 ** (-(channel - channel % 2) / channels)
    angles = torch.arange(frames, device=device)[:, None] * frequencies
    return torch.where(channel % 2 == 0, angles.sin(), angles.cos())
