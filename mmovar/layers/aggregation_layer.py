"""One round of aggregation: space, motion, time."""

from collections.abc import Callable

from torch import Tensor, nn

from mmovar.layers.motion_modulation import MotionModulation
from mmovar.layers.swin_block import SwinBlock
from mmovar.layers.temporal_mamba import TemporalMamba
from mmovar.layers.temporal_transformer import TemporalTransformer
from mmovar.layers.video_mamba import VideoMamba

TEMPORAL_BLOCKS: dict[str, Callable[[int, int], nn.Module]] = {
    'mamba': lambda channels, heads: TemporalMamba(channels),
    'transformer': TemporalTransformer,
    'videomamba': lambda channels, heads: VideoMamba(channels),
}


class AggregationLayer(nn.Module):
    """Two Swin blocks, the motion gain and a temporal block (SimVA, Eq. 3 to 6), each optional."""

    def __init__(
        self,
        embed_dim: int,
        channels: int,
        window: int,
        heads: int,
        spatial: bool,
        motion: bool,
        temporal: str | None,
    ) -> None:
        super().__init__()
        shifts = (0, window // 2) if spatial else ()
        self.spatial = nn.ModuleList(SwinBlock(channels, heads, window, shift) for shift in shifts)
        self.motion = MotionModulation(embed_dim, channels) if motion else None
        self.temporal = None if temporal is None else TEMPORAL_BLOCKS[temporal](channels, heads)

    def forward(self, z: Tensor, gain: Tensor | None, backend: str) -> Tensor:
        """Refine ``[B, M, T, H, W, C]``, given ``self.motion``'s gain ``[B, T, H, W, C]``."""
        frames = z.flatten(0, 2)
        for block in self.spatial:
            frames = block(frames, backend)
        z = frames.view_as(z)
        if gain is not None:
            z = z * gain.unsqueeze(1)
        if self.temporal is not None:
            z = self.temporal(z.flatten(0, 1), backend).view_as(z)
        return z
