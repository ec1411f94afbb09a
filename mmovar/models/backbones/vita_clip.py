"""Vita-CLIP's backbone (Wasim et al., 2023)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mmovar.layers.frame_prompts import FramePrompts, random_prompts
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS


@MODELS.register_module()
class VitaCLIPBackbone(CLIPBackbone):
    """In every block, each frame also attends to prompts that tell of the whole clip.

    Args:
        num_frames: The rows of the time table and of the local prompts, and so of every clip.
        prompts: The global prompts in each block.

    Attributes:
        patch_bias: Zero, but in the authors' files, whose patch convolution has a bias.
    """

    works_inside_blocks = needs_class_token = True
    follows: ClassVar = dict(num_frames='num_frames')

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        num_frames: int = 8,
        prompts: int = 8,
        frozen: bool = True,
        recompute: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(clip, frozen, recompute=recompute, **options)
        self.times = nn.Parameter(0.02 * torch.randn(num_frames, 1, self.width))
        self.global_prompts = random_prompts(self.depth, prompts, self.width)
        self.prompts = nn.ModuleList(
            FramePrompts(self.width, self.family.heads, num_frames) for _ in range(self.depth)
        )
        self.patch_bias: Tensor
        self.register_buffer('patch_bias', torch.zeros(self.width))

    def mark_time(self, tokens: Tensor) -> Tensor:
        tokens = torch.cat([tokens[:, :, :1], tokens[:, :, 1:] + self.patch_bias], dim=2)
        return self.add_times(tokens, self.times)

    def block(self, tokens: Tensor, index: int) -> Tensor:
        shared = self.global_prompts[index].expand(*tokens.shape[:2], -1, -1)
        prompts = torch.cat([shared, self.prompts[index](tokens[:, :, 0])], dim=2)
        return self.block_beside(tokens, prompts, index)
