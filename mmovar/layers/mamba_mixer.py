"""Mamba-1's mixer, forwards or in both directions."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.layers.selective_ssm import EXPANSION, SelectiveSSM
from mmovar.layers.whole_blocks import plain


class MambaMixer(SelectiveSSM):
    """Mamba-1 with its defaults. The forward-only mixer has mamba-ssm's parameters, name for name.

    As in VideoMamba, a second direction has its own scan and shares the two projections.
    """

    def __init__(self, channels: int, bidirectional: bool = False) -> None:
        super().__init__(channels)
        self.in_proj = nn.Linear(channels, 2 * EXPANSION * channels, bias=False)
        self.out_proj = nn.Linear(EXPANSION * channels, channels, bias=False)
        self.reverse = SelectiveSSM(channels) if bidirectional else None

    def forward(self, tokens: Tensor, backend: str) -> Tensor:
        """Mix ``[N, L, P, C]`` along L."""
        # Two products give two contiguous halves, and spare the backward pass a concatenation.
        x, gate = (F.linear(tokens, half) for half in plain(self.in_proj).weight.chunk(2))
        y = self.scan(x, gate, backend)
        if self.reverse is not None:
            y = y + self.reverse.scan(x.flip(1), gate.flip(1), backend).flip(1)
        return self.out_proj(y)
