"""The bottleneck along time that ST-Adapter and MLKD-CLIP's fusion share."""

from einops import rearrange
from torch import Tensor, nn


class TemporalConvolution(nn.Module):
    """``Up(DepthwiseConv3×1×1(Down(x)))``, with no activation."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.down = nn.Linear(width, hidden)
        self.conv = nn.Conv2d(hidden, hidden, (3, 1), padding=(1, 0), groups=hidden)
        self.up = nn.Linear(hidden, width)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map tokens ``[B, T, N, C]`` to a residual of the same shape."""
        hidden = self.conv(rearrange(self.down(tokens), 'b t n c -> b c t n'))
        return self.up(rearrange(hidden, 'b c t n -> b t n c'))
