"""Temporal aggregation (SimVA, Eq. 6)."""

from torch import Tensor, nn

from mmovar.layers.channel_norms import RMSNorm
from mmovar.layers.mamba_mixer import MambaMixer


class TemporalMamba(nn.Module):
    """``z + Mamba(RMSNorm(z))`` forwards along time, for each patch on its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = RMSNorm(channels)
        self.mixer = MambaMixer(channels)

    def forward(self, z: Tensor, backend: str) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        return z + self.mixer(self.norm(z, backend).flatten(2, 3), backend).view_as(z)
