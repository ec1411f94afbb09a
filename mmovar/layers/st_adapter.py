"""ST-Adapter (Pan et al., 2022)."""

import torch
from torch import Tensor, nn

from mmovar.layers.temporal_convolution import TemporalConvolution


class STAdapter(nn.Module):
    """Add a temporal convolution to the patch tokens. It starts as the identity."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.branch = TemporalConvolution(width, hidden)
        for name, parameter in self.branch.named_parameters():
            if name not in ('down.weight', 'up.weight'):
                nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor) -> Tensor:
        """Adapt tokens ``[B, T, N, C]``. The first, the class token, passes untouched."""
        class_token, patches = tokens[:, :, :1], tokens[:, :, 1:]
        return torch.cat([class_token, patches + self.branch(patches)], dim=2)
