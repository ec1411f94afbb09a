"""open_clip's own ViT, which is CLIP's."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import torch
import torch.nn.functional as F
from open_clip.transformer import ResidualAttentionBlock
from torch import Tensor

from mmovar.models.encoders.families.image_tower import (
    BlockParts,
    ImageTower,
    attended_values,
    through_norm,
)


class ClipViT(ImageTower):
    """A class token gathers the frame, and a matrix projects it."""

    prefix_tokens = 1
    reads_patches = False

    def __init__(self, tower: Any) -> None:
        super().__init__(tower)
        self._blocks = tower.transformer.resblocks
        self.width = tower.transformer.width
        self.depth = len(self._blocks)
        self.heads = self._blocks[0].attn.num_heads
        self.grid_size = tower.grid_size
        self.opens_blocks = isinstance(self._blocks[0], ResidualAttentionBlock)
        self.has_shares = self.opens_blocks
        self.name = "CLIP's ViT" if self.opens_blocks else "open_clip's ViT with custom blocks"

    def embed(self, frames: Tensor) -> Tensor:
        patches = self.tower.conv1(frames).flatten(2).transpose(1, 2)
        class_token = self.tower.class_embedding.to(patches.dtype).expand(patches.shape[0], 1, -1)
        return torch.cat([class_token, patches], dim=1) + self.tower.positional_embedding

    def first_norm(self, tokens: Tensor) -> Tensor:
        return self.tower.ln_pre(tokens)

    def block(self, tokens: Tensor, index: int) -> Tensor:
        return self._blocks[index](tokens)

    def parts(self, index: int) -> BlockParts:
        block = self._blocks[index]
        return BlockParts(
            attention_norm=block.ln_1,
            attend=lambda normed: block.ls_1(block.attn(normed)),
            qkv_weight=block.attn.in_proj_weight,
            qkv_bias=block.attn.in_proj_bias,
            output=lambda mixed: block.ls_1(block.attn.out_proj(mixed)),
            mlp_norm=block.ln_2,
            mlp=lambda normed: block.ls_2(block.mlp(normed)),
        )

    def last_norm(self, tokens: Tensor) -> Tensor:
        return self.tower.ln_post(tokens)

    def pool(self, tokens: Tensor) -> Tensor:
        return self.project_patches(self.last_norm(tokens[:, 0]))

    def project_patches(self, normed: Tensor) -> Tensor:
        return normed @ self.tower.proj

    def shares(self, states: Sequence[Tensor]) -> Tensor:
        *inputs, last = states
        written = reduce(add, map(self._written, inputs, range(-len(inputs), 0)))
        return self.project_patches(through_norm(self.tower.ln_post, written, last[:, :1]))

    def _written(self, tokens: Tensor, index: int) -> Tensor:
        """Return what a block's attention writes to the class token from each patch."""
        parts, width = self.parts(index), self.width
        normed, weight, bias = parts.attention_norm(tokens), parts.qkv_weight, parts.qkv_bias
        query = F.linear(normed[:, 0], weight[:width], bias[:width]).unflatten(1, (self.heads, -1))
        return parts.output(attended_values(query, normed, weight[width:], bias[width:])[:, 1:])
