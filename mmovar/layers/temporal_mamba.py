"""Temporal aggregation (SimVA, Eq. 6)."""

from typing import cast

from torch import Tensor, nn

from mmovar.layers.mamba_mixer import MambaMixer
from mmovar.layers.whole_blocks import runs_whole
from mmovar.ops.cpu.mamba_block import mamba_block


class TemporalMamba(nn.Module):
    """``z + Mamba(RMSNorm(z))`` forwards along time, for each patch on its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(channels, eps=1e-5)
        self.mixer = MambaMixer(channels)

    def forward(self, z: Tensor, backend: str) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        if runs_whole(self, z, backend):
            mixer, eps = self.mixer, cast(float, self.norm.eps)
            weights = self.norm.weight, mixer.in_proj.weight, mixer.out_proj.weight
            return mamba_block(z.flatten(2, 3), *weights, mixer.scan_weights(), eps).view_as(z)
        return z + self.mixer(self.norm(z).flatten(2, 3), backend).view_as(z)
