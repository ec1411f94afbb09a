"""Temporal aggregation (SimVA, Eq. 6)."""

from torch import Tensor, nn

from mmovar.layers.mamba_mixer import MambaMixer


class TemporalMamba(nn.Module):
    """``z + Mamba(RMSNorm(z))`` forwards along time, for each patch on its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(channels, eps=1e-5)
        self.mixer = MambaMixer(channels)

    def forward(self, z: Tensor, backend: str | None = None) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        return z + self.mixer(self.norm(z).flatten(2, 3), backend).view_as(z)
