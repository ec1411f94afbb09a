"""ST-Adapter (Pan et al., 2022)."""

import torch
from torch import Tensor, nn

from mmovar.layers.temporal_convolution import TemporalConvolution


class STAdapter(nn.Module):
    """Add a temporal convolution to the patch tokens. It starts as the identity."""

    def __init__(self, width: int, hidden: int, prefix_tokens: int = 1) -> None:
        super().__init__()
        self.prefix_tokens = prefix_tokens
        self.branch = TemporalConvolution(width, hidden)
        for name, parameter in self.branch.named_parameters():
            if name not in ('down.weight', 'up.weight'):
                nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor) -> Tensor:
        """Adapt tokens ``[B, T, N, C]``. Those before the patches pass untouched."""
        prefix, patches = tokens[:, :, : self.prefix_tokens], tokens[:, :, self.prefix_tokens :]
        adapted = patches + self.branch(patches)
        return torch.cat([prefix, adapted], dim=2) if self.prefix_tokens else adapted
