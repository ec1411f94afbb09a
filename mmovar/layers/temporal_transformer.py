"""Attention in place of Mamba (SimVA, Table 5, row F)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.layers.feed_forward import FeedForward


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

    def forward(self, z: Tensor, backend: str | None = None) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape. Every back end runs the same code."""
        _, frames, height, width, channels = z.shape
        x = self.norm1(z) + _sinusoids(frames, channels, z.device).to(z.dtype)[:, None, None]
        # Counting each patch's heads as further heads needs no transposed copy of the volume.
        q, k, v = (
            F.linear(x, weight, bias)
            .view(-1, frames, height * width * self.heads, channels // self.heads)
            .transpose(1, 2)
            for weight, bias in zip(self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
        )
        z = z + self.proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape_as(z))
        return z + self.mlp(self.norm2(z))


def _sinusoids(frames: int, channels: int, device: torch.device) -> Tensor:
    channel = torch.arange(channels, device=device)
    frequencies = 10_000 ** (-(channel - channel % 2) / channels)
    angles = torch.arange(frames, device=device)[:, None] * frequencies
    return torch.where(channel % 2 == 0, angles.sin(), angles.cos())
