"""timm's plain ViT, which is SigLIP's and SigLIP 2's."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from timm.models.vision_transformer import Attention
from torch import Tensor, nn

from mmovar.models.encoders.families.image_tower import (
    BlockParts,
    ImageTower,
    attended_values,
)


class TimmViT(ImageTower):
    """SigLIP has no class token: a learned query attends to the patches, and an MLP follows."""

    def __init__(self, tower: Any) -> None:
        super().__init__(tower)
        self._trunk = trunk = tower.trunk
        self.width = trunk.embed_dim
        self.depth = len(trunk.blocks)
        self.heads = trunk.blocks[0].attn.num_heads
        self.prefix_tokens = trunk.num_prefix_tokens
        self.grid_size = trunk.patch_embed.grid_size
        self.reads_patches = trunk.global_pool != 'token'
        attention = trunk.blocks[0].attn
        self.opens_blocks = type(attention) is Attention and type(attention.q_norm) is nn.Identity
        is_siglip = trunk.global_pool == 'map' and not self.prefix_tokens and not len(tower.head)
        self.has_shares = self.opens_blocks and is_siglip
        self.name = "SigLIP's ViT" if self.has_shares else "timm's plain ViT"

    def embed(self, frames: Tensor) -> Tensor:
        return self._trunk._pos_embed(self._trunk.patch_embed(frames))

    def first_norm(self, tokens: Tensor) -> Tensor:
        return self._trunk.norm_pre(tokens)

    def block(self, tokens: Tensor, index: int) -> Tensor:
        return self._trunk.blocks[index](tokens)

    def parts(self, index: int) -> BlockParts:
        block = self._trunk.blocks[index]
        return BlockParts(
            attention_norm=block.norm1,
            attend=lambda normed: block.ls1(block.attn(normed)),
            qkv_weight=block.attn.qkv.weight,
            qkv_bias=block.attn.qkv.bias,
            output=lambda mixed: block.ls1(block.attn.proj(mixed)),
            mlp_norm=block.norm2,
            mlp=lambda normed: block.ls2(block.mlp(normed)),
        )

    def last_norm(self, tokens: Tensor) -> Tensor:
        return self._trunk.norm(tokens)

    def pool(self, tokens: Tensor) -> Tensor:
        return self.tower.head(self._trunk.forward_head(self.last_norm(tokens)))

    def project_patches(self, normed: Tensor) -> Tensor:
        if (pool := self._trunk.attn_pool) is not None:
            # With one token to attend to, any query gets that token's value.
            values = slice(-self.width, None)
            normed = pool.proj(F.linear(normed, pool.kv.weight[values], pool.kv.bias[values]))
            normed = normed + pool.mlp(pool.norm(normed))
        return self.tower.head(self._trunk.head(self._trunk.fc_norm(normed)))

    def shares(self, states: Sequence[Tensor]) -> Tensor:
        pool, normed = self._trunk.attn_pool, self.last_norm(states[-1])
        query = pool.q(pool.latent).view(1, pool.num_heads, -1).expand(normed.shape[0], -1, -1)
        return pool.proj(attended_values(query, normed, pool.kv.weight, pool.kv.bias))
