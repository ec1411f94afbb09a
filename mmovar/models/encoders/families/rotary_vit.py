"""timm's ViT with rotary positions, which is PE-Core's and EVA's."""

from typing import Any

import torch
from torch import Tensor

from mmovar.models.encoders.families.timm_vit import TimmViT


class RotaryViT(TimmViT):
    """Attention turns queries and keys by their place in one frame, so blocks stay closed."""

    def __init__(self, tower: Any) -> None:
        super().__init__(tower)
        self.name = "PE-Core's and EVA's rotary ViT"

    def embed(self, frames: Tensor) -> Tensor:
        return super().embed(frames)[0]  # The rotations come second.

    def block(self, tokens: Tensor, index: int) -> Tensor:
        rope = self._trunk.rope
        return self._trunk.blocks[index](tokens, rope=None if rope is None else rope.get_embed())

    def unmixed(self, tokens: Tensor) -> Tensor:
        itself = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device)
        return self._trunk.blocks[-1](tokens, attn_mask=itself)
