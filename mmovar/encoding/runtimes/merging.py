"""Encode a frame with fewer tokens in each block, by merging those that look alike.

This follows Token Merging (Bolya et al., 2023), but spares the tokens that get much attention, and
keeps the tokens' lengths. ``layers.token_merging`` is TC-CLIP's rule, which does neither.
Shapes: N tokens of width C.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.encoders.families.image_tower import BlockParts

SHARE = 0.8
"""The share of a frame's patches that are gone after the last block."""
RECIPE = f'merging 1, {SHARE}'
"""What a built model depends on. Raise the number when the merging below changes."""
# A B/32 model's 7×7 patches repeat little: merging moves its embeddings to a cosine of 0.89.
_LEAST_SIDE = 14


class Tokens(NamedTuple):
    """States ``[N, C]``, and how many of the first block's tokens each stands for, ``[N, 1]``."""

    states: Tensor
    sizes: Tensor


def can_merge(backbone: Any, request: FeatureRequest) -> bool:
    """Whether only single frames' embeddings are wanted, of a plain ViT with many patches."""
    if (
        not isinstance(backbone, CLIPBackbone)
        or request.patches
        or request.layers
        or request.shares
    ):
        return False
    family = backbone.family
    has_many = min(family.grid_size) >= _LEAST_SIDE
    return backbone.sees_frames_alone and family.opens_blocks and has_many


def embed_frame(backbone: CLIPBackbone, frame: Tensor, share: float = SHARE) -> Tensor:
    """Map one frame ``[1, 3, 1, height, width]`` to its embedding ``[1, 1, D]``."""
    family, states = backbone.family, backbone.embed(frame)[0, 0]
    total, prefix = len(states), family.prefix_tokens
    in_each_block = int(share * (total - prefix) / family.depth)
    tokens = Tokens(states, torch.ones_like(states[:, :1]))
    for index in range(family.depth):
        tokens = _block(tokens, family.parts(index), family.heads, prefix, in_each_block)
    # Pooling meets each token as often as it has patches.
    repeated = (torch.arange(total) >= tokens.sizes.cumsum(dim=0)).sum(dim=0)
    return family.pool(tokens.states[repeated][None])[None]


def _block(tokens: Tokens, parts: BlockParts, heads: int, prefix: int, count: int) -> Tokens:
    states, sizes = tokens
    packed = F.linear(parts.attention_norm(states), parts.qkv_weight, parts.qkv_bias)
    queries, keys, values = rearrange(packed, 'n (k h d) -> k h n d', k=3, h=heads).unbind()
    attention = (keys.shape[-1] ** -0.5 * queries @ keys.mT + sizes.T.log()).softmax(dim=-1)
    states = states + parts.output(rearrange(attention @ values, 'h n d -> n (h d)'))
    looks = [F.normalize(each, dim=1) for each in (parts.mlp_norm(states), keys.mean(dim=0))]
    received = attention.mean(dim=0).T @ sizes
    states, sizes = merge(Tokens(states, sizes), torch.cat(looks, dim=1), received, prefix, count)
    return Tokens(states + parts.mlp(parts.mlp_norm(states)), sizes)


def merge(tokens: Tokens, looks: Tensor, weights: Tensor, prefix: int, count: int) -> Tokens:
    """Let ``count`` tokens at odd places join the most alike at even places.

    Args:
        looks: What tokens are compared by, ``[N, D]``.
        weights: How much each matters, ``[N, 1]``. Light tokens with a close match go first.
        prefix: How many tokens at the start stay as they are, and aren't counted in the places.
    """
    looks = F.normalize(looks, dim=1)
    likeness, match = (looks[prefix + 1 :: 2] @ looks[prefix::2].T).max(dim=1)
    losses = (1 - likeness) * weights[prefix + 1 :: 2, 0]
    chosen = losses.topk(min(count, len(losses)), largest=False).indices
    gone, hosts = prefix + 1 + 2 * chosen, prefix + 2 * match[chosen]
    places = torch.arange(len(looks))
    kept = places.index_fill(0, gone, len(looks)).sort().values[: len(looks) - len(gone)]
    joins = (kept[:, None] == hosts).float()

    def summed(values: Tensor) -> Tensor:
        return values[kept] + joins @ values[gone]

    # Softmax can give a token nothing at all, and its direction must survive that.
    weights = weights + 1e-6
    lengths = summed(weights * tokens.states.norm(dim=1, keepdim=True)) / summed(weights)
    directions = F.normalize(summed(weights * tokens.states), dim=1)
    return Tokens(lengths * directions, summed(tokens.sizes))
