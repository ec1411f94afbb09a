"""Spatial aggregation (SimVA, Eq. 3)."""

from torch import Tensor, nn

from mmovar.layers.feed_forward import FeedForward
from mmovar.layers.whole_blocks import runs_whole, runs_whole_in_half
from mmovar.layers.window_attention import WindowAttention
from mmovar.ops.cpu.swin_block import SwinWeights, swin_block


class SwinBlock(nn.Module):
    """A pre-norm Swin block for any grid. Parameters are as in timm."""

    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(channels)
        self.attn = WindowAttention(channels, heads, window, shift)
        self.norm2 = nn.LayerNorm(channels)
        self.mlp = FeedForward(channels)

    def forward(self, x: Tensor, backend: str) -> Tensor:
        """Map ``[N, H, W, C]`` to the same shape."""
        sizes = self.attn.window, self.attn.shift, self.norm1.eps
        if runs_whole(self, x, backend):
            return swin_block(x, self._weights(), *sizes)
        if backend == 'triton' and runs_whole_in_half(self, x):
            from mmovar.ops.gpu import swin  # Not every installation has Triton.

            if swin.runs_on(x.device) and swin.fits(weights := self._weights(), self.attn.window):
                return swin.swin_block(x, weights, *sizes)
        x = x + self.attn(self.norm1(x))
        return x + self.mlp(self.norm2(x))

    def _weights(self) -> SwinWeights:
        attn, mlp = self.attn, self.mlp
        parts = self.norm1, attn.qkv, attn.proj, self.norm2, mlp.fc1, mlp.fc2
        pairs = [tensor for part in parts for tensor in (part.weight, part.bias)]
        return SwinWeights._make([attn.relative_position_bias_table, *pairs])
