"""Swin's attention within windows."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.ops.windows import plan_windows


class WindowAttention(nn.Module):
    """Self-attention within windows, with a relative position bias. Parameters are as in timm."""

    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.heads, self.window, self.shift = heads, window, shift
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * window - 1) ** 2, heads))
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def no_weight_decay(self) -> set[str]:
        return {'relative_position_bias_table'}

    def forward(self, x: Tensor, backend: str | None = None) -> Tensor:
        """Map ``[N, H, W, C]`` to the same shape."""
        _, height, width, channels = x.shape
        plan = plan_windows((height, width), self.window, self.shift, x.device)
        area, count = plan.patches.shape
        tokens = x.flatten(1, 2)
        if area * count > height * width:
            tokens = F.pad(tokens, (0, 0, 0, 1))
        tokens = tokens.index_select(1, plan.patches.flatten())
        q, k, v = (
            F.linear(tokens, weight, bias)
            .view(-1, area, count * self.heads, channels // self.heads)
            .transpose(1, 2)
            for weight, bias in zip(self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
        )
        bias = self.relative_position_bias_table.t().index_select(1, plan.offsets.flatten())
        regions = plan.regions.t()[:, None, :, None]
        bias = torch.where(regions == regions.mT, bias.view(-1, area, area), -torch.inf)
        out = F.scaled_dot_product_attention(q, k, v, bias.reshape(1, -1, area, area).to(q.dtype))
        out = out.transpose(1, 2).reshape(-1, area * count, channels).index_select(1, plan.places)
        return self.proj(out).view(-1, height, width, channels)
