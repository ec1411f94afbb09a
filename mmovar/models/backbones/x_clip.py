"""X-CLIP's backbone (Ni et al., 2022)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.layers.frame_message import FrameMessage
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import FeatureRequest, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class XCLIPBackbone(CLIPBackbone):
    """Frames exchange a message token in every block. The context is each place's mean patch."""

    works_inside_blocks = needs_class_token = True

    def __init__(
        self, clip: CLIPSource | Mapping[str, Any], recompute: bool = False, **options: Any
    ) -> None:
        source = CLIPSource.of(clip)
        super().__init__(source, recompute=recompute, **options)
        self.messages = nn.ModuleList(
            FrameMessage(self.width, self.family.heads) for _ in range(self.depth)
        )
        self.patch_norm = nn.LayerNorm(self.width)
        self.patch_projection = nn.Parameter(torch.randn(self.width, source.embed_dim))

    def extract(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        video = super().extract(clips, request | FeatureRequest(layers=(self.depth,)))
        patches = self.patch_norm(video.layers[self.depth][:, :, 1:])
        return replace(
            video,
            layers={number: video.layers[number] for number in request.layers},
            context=patches.mean(dim=1) @ self.patch_projection,
        )

    def block(self, tokens: Tensor, index: int) -> Tensor:
        return self.block_beside(tokens, self.messages[index](tokens[:, :, 0])[:, :, None], index)
