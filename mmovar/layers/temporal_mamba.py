"""Temporal aggregation (SimVA, Eq. 6)."""

from torch import Tensor, nn

from mmovar.layers.channel_norms import EPSILON, RMSNorm
from mmovar.layers.mamba_mixer import MambaMixer
from mmovar.layers.whole_blocks import runs_whole
from mmovar.ops.cpu.mamba_block import mamba_block


class TemporalMamba(nn.Module):
    """``z + Mamba(RMSNorm(z))`` forwards along time, for each patch on its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = RMSNorm(channels)
        self.mixer = MambaMixer(channels)

    def forward(self, z: Tensor, backend: str) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        if runs_whole(self, z, backend):
            mixer = self.mixer
            weights = self.norm.weight, mixer.in_proj.weight, mixer.out_proj.weight
            return mamba_block(z.flatten(2, 3), *weights, mixer.scan_weights(), EPSILON).view_as(z)
        return z + self.mixer(self.norm(z, backend).flatten(2, 3), backend).view_as(z)
