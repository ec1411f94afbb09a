"""Spatial aggregation (SimVA, Eq. 3)."""

from torch import Tensor, nn

from mmovar.layers.channel_norms import LayerNorm
from mmovar.layers.feed_forward import FeedForward
from mmovar.layers.window_attention import WindowAttention


class SwinBlock(nn.Module):
    """A pre-norm Swin block for any grid. Parameters are as in timm."""

    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.norm1 = LayerNorm(channels)
        self.attn = WindowAttention(channels, heads, window, shift)
        self.norm2 = LayerNorm(channels)
        self.mlp = FeedForward(channels)

    def forward(self, x: Tensor, backend: str) -> Tensor:
        """Map ``[N, H, W, C]`` to the same shape."""
        x = x + self.attn(self.norm1(x, backend), backend)
        return x + self.mlp(self.norm2(x, backend), backend)
