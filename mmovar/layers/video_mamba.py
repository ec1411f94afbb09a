"""The flat alternative to Swin and Mamba (SimVA, Appendix D)."""

from torch import Tensor, nn

from mmovar.layers.mamba_mixer import MambaMixer


class VideoMamba(nn.Module):
    """``z + Mamba(RMSNorm(z))`` on one sequence of T·H·W tokens, forwards and backwards."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(channels, eps=1e-5)
        self.mixer = MambaMixer(channels, bidirectional=True)

    def forward(self, z: Tensor, backend: str) -> Tensor:
        """Map ``[N, T, H, W, C]`` to the same shape."""
        return z + self.mixer(self.norm(z).flatten(1, 3).unsqueeze(2), backend).view_as(z)
