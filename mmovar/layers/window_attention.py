"""Swin's attention within windows."""

import torch
from torch import Tensor, nn

from mmovar.layers.whole_blocks import plain
from mmovar.ops.attention import window_attention


class WindowAttention(nn.Module):
    """Self-attention within windows, with a relative position bias. Parameters are as in timm."""

    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.window, self.shift = window, shift
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * window - 1) ** 2, heads))
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def no_weight_decay(self) -> set[str]:
        return {'relative_position_bias_table'}

    def forward(self, x: Tensor) -> Tensor:
        """Map ``[N, H, W, C]`` to the same shape."""
        qkv, table = plain(self.qkv), self.relative_position_bias_table
        out = window_attention(x, qkv.weight, qkv.bias, table, self.window, self.shift)
        return self.proj(out)
