"""SimVA's aggregator built the obvious way, from other people's blocks, for tests and timing."""

from typing import Any

import torch
from einops import rearrange
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn


def build_mixer(library: str, channels: int) -> nn.Module:
    """Build a library's Mamba-1 mixer for ``[sequences, steps, channels]``."""
    if library == 'transformers':
        from transformers.models.mamba.modeling_mamba import MambaConfig, MambaMixer

        return MambaMixer(MambaConfig(hidden_size=channels, num_hidden_layers=1), layer_idx=0)
    if library == 'mambapy':
        from mambapy import mamba

        return mamba.MambaBlock(mamba.MambaConfig(d_model=channels, n_layers=1))
    from mamba_ssm import Mamba

    return Mamba(channels)


class ReferenceLayer(nn.Module):
    """Eq. 3 to 6 on ``[B, M, T, H, W, C]``."""

    def __init__(
        self,
        grid: tuple[int, int],
        embed_dim: int,
        channels: int,
        window: int,
        heads: int,
        mixer: str,
    ) -> None:
        super().__init__()
        self.spatial = nn.Sequential(
            *(
                SwinTransformerBlock(channels, grid, heads, window_size=window, shift_size=shift)
                for shift in (0, window // 2)
            )
        )
        self.motion = nn.ModuleDict(
            dict(
                estimate=nn.Conv2d(2 * embed_dim, 2, 3, padding=1),
                project=nn.Conv2d(2, channels, 1),
            )
        )
        self.temporal = nn.ModuleDict(
            dict(norm=nn.RMSNorm(channels, eps=1e-5), mixer=build_mixer(mixer, channels))
        )

    def gains(self, patches: Tensor) -> Tensor:
        frames = rearrange(patches, 'b t h w d -> t b d h w')
        gains = []
        for t in range(len(frames) - 1):
            u = self.motion['estimate'](torch.cat([frames[t], frames[t + 1]], dim=1)).tanh()
            r = u - u.mean(dim=(2, 3), keepdim=True)
            gains.append(1 + 0.5 * self.motion['project'](r).tanh())
        gains.append(torch.ones_like(gains[0]))
        return rearrange(gains, 't b c h w -> b t h w c')

    def forward(self, z: Tensor, patches: Tensor) -> Tensor:
        b, m, _, h, w, _ = z.shape
        z = self.spatial(z.flatten(0, 2)).view_as(z) * self.gains(patches)[:, None]
        z = rearrange(z, 'b m t h w c -> (b m h w) t c')
        z = z + self.temporal['mixer'](self.temporal['norm'](z))
        return rearrange(z, '(b m h w) t c -> b m t h w c', b=b, m=m, h=h, w=w)


class ReferenceAggregator(nn.Module):
    """timm's Swin block and a library's Mamba, on all classes at once, for one grid.

    Its parameters have the names of ``VolumeAggregator``'s. It needs at least two frames.
    """

    def __init__(
        self,
        grid: tuple[int, int] = (14, 14),
        embed_dim: int = 512,
        channels: int = 64,
        depth: int = 2,
        window: int = 7,
        heads: int = 4,
        mixer: str = 'transformers',
    ) -> None:
        super().__init__()
        self.sides = [min(side, window) for side in grid]
        self.window = window
        self.embed = nn.Conv2d(1, channels, 7, padding=3)
        self.layers = nn.ModuleList(
            ReferenceLayer(grid, embed_dim, channels, window, heads, mixer) for _ in range(depth)
        )
        self.head = nn.Linear(channels, 1)

    def adapt(self, tensors: dict[str, Any]) -> dict[str, Tensor]:
        """Fit ``VolumeAggregator``'s weights, or their gradients, to this model.

        timm shrinks its window to a small grid, and its bias table with it.
        """
        rows, columns = (slice(self.window - side, self.window + side - 1) for side in self.sides)
        span = 2 * self.window - 1
        return {
            name: tensor.view(span, span, -1)[rows, columns].flatten(0, 1)
            if name.endswith('bias_table')
            else tensor
            for name, tensor in tensors.items()
        }

    def forward(self, similarity: Tensor, patches: Tensor) -> Tensor:
        z = self.embed(rearrange(similarity, 'b m t h w -> (b m t) 1 h w'))
        z = z.permute(0, 2, 3, 1).reshape(*similarity.shape, -1)
        for layer in self.layers:
            z = layer(z, patches)
        return self.head(z).squeeze(-1)
