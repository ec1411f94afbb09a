"""Frozen CLIP with AIM's adapters (Yang et al., 2023)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mmovar.layers.bottleneck import Bottleneck
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS


@MODELS.register_module()
class AIMBackbone(CLIPBackbone):
    """Each block's own attention runs over time too, with an adapter on each of three branches.

    Args:
        num_frames: The length of the temporal position embedding, and so of every clip.
    """

    works_inside_blocks = True
    follows: ClassVar = dict(num_frames='num_frames')

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        num_frames: int = 8,
        frozen: bool = True,
        patches: str = 'tokens',
        recompute: bool = False,
        grid: int | None = None,
    ) -> None:
        super().__init__(clip, frozen, patches, recompute, grid)
        self.temporal_embedding = nn.Parameter(torch.zeros(num_frames, 1, self.width))
        self.temporal_adapters, self.spatial_adapters, self.mlp_adapters = (
            nn.ModuleList(Bottleneck(self.width, self.width // 4) for _ in range(self.depth))
            for _ in range(3)
        )

    def mark_time(self, tokens: Tensor) -> Tensor:
        return self.add_times(tokens, self.temporal_embedding)

    def block(self, tokens: Tensor, index: int) -> Tensor:
        parts = self.family.parts(index)
        over_time = self.attend(parts.attention_norm(tokens).transpose(1, 2), index).transpose(1, 2)
        tokens = tokens + self.temporal_adapters[index](over_time)
        over_space = self.attend(parts.attention_norm(tokens), index)
        tokens = tokens + over_space + self.spatial_adapters[index](over_space)
        normed = parts.mlp_norm(tokens)
        return tokens + parts.mlp(normed) + 0.5 * self.mlp_adapters[index](normed)
