"""Open-VCLIP's backbone (Weng et al., 2023)."""

from collections.abc import Mapping
from typing import Any

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from mmovar.layers.neighbour_attention import neighbour_attention
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS


@MODELS.register_module()
class OpenVCLIPBackbone(CLIPBackbone):
    """CLIP in which each frame also attends to the frames before and after it. No new weights.

    Args:
        mask_ends: Leave out the frame that a clip's first and last frames lack. By default it is
            zeros that take part in the softmax, as in Open-VCLIP's code.
    """

    works_inside_blocks = True

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        mask_ends: bool = False,
        frozen: bool = False,
        patches: str = 'tokens',
        recompute: bool = False,
        grid: int | None = None,
    ) -> None:
        super().__init__(clip, frozen, patches, recompute, grid)
        self.mask_ends = mask_ends

    def block(self, tokens: Tensor, index: int) -> Tensor:
        parts = self.family.parts(index)
        queries, keys, values = rearrange(
            F.linear(parts.attention_norm(tokens), parts.qkv_weight, parts.qkv_bias),
            'b t n (three heads d) -> three b t heads n d',
            three=3,
            heads=self.family.heads,
        )
        mixed = neighbour_attention(queries, keys, values, self.mask_ends)
        mixed = parts.output(rearrange(mixed, 'b t heads n d -> b t n (heads d)'))
        return self.add_mlp(tokens + mixed, index)
