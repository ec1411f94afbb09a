"""The two-layer branch of AIM's adapters and FROSTER's projectors."""

import torch.nn.functional as F
from torch import Tensor, nn


class Bottleneck(nn.Module):
    """``Up(GELU(Down(x)))``, which starts at zero."""

    def __init__(self, width: int, hidden: int, bias: bool = True) -> None:
        super().__init__()
        self.down = nn.Linear(width, hidden, bias=bias)
        self.up = nn.Linear(hidden, width, bias=bias)
        for parameter in self.up.parameters():
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.up(F.gelu(self.down(tokens)))
