"""What a backbone needs from an image tower.

Shapes: F frames, N tokens of width C, and embeddings of size D.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from einops import einsum
from torch import Tensor, nn

Step = Callable[[Tensor], Tensor]
# A class token gathers most of what it knows this late (Gandelsman et al., 2024).
SHARED_BLOCKS = 4


@dataclass(frozen=True)
class BlockParts:
    """A block, opened: ``x += attend(attention_norm(x))``, then ``x += mlp(mlp_norm(x))``.

    Attributes:
        attend: The whole attention branch, on ``[F, N, C]``.
        qkv_weight: The map to queries, keys and values, ``[3C, C]``.
        output: What the branch does to the heads' mixed values.
    """

    attention_norm: Step
    attend: Step
    qkv_weight: Tensor
    qkv_bias: Tensor
    output: Step
    mlp_norm: Step
    mlp: Step


class ImageTower(ABC):
    """A view of a tower. It owns no weights, so the stored ones keep their library's names.

    Attributes:
        name: The family, for messages.
        prefix_tokens: How many tokens, such as a class token, come before the patches.
        grid_size: The rows and columns of patches.
        reads_patches: Whether a frame's embedding is pooled from the last block's patches.
        opens_blocks: Whether its attention is the plain kind that :meth:`parts` describes.
        has_shares: Whether it implements :meth:`shares`.
    """

    name: str
    width: int
    depth: int
    heads: int
    prefix_tokens: int
    grid_size: tuple[int, int]
    reads_patches: bool
    opens_blocks: bool
    has_shares: bool

    def __init__(self, tower: Any) -> None:
        self.tower = tower
        self.image_size: tuple[int, int] = tuple(tower.image_size)

    @abstractmethod
    def embed(self, frames: Tensor) -> Tensor:
        """Map frames ``[F, 3, height, width]`` to tokens ``[F, N, C]`` that know their place."""

    @abstractmethod
    def first_norm(self, tokens: Tensor) -> Tensor:
        """Apply the norm before the first block, if there is one."""

    @abstractmethod
    def block(self, tokens: Tensor, index: int) -> Tensor:
        """Apply a block to ``[F, N, C]``."""

    @abstractmethod
    def parts(self, index: int) -> BlockParts:
        """Open a block, for a method that works inside it."""

    @abstractmethod
    def last_norm(self, tokens: Tensor) -> Tensor:
        """Apply the norm after the last block."""

    @abstractmethod
    def pool(self, tokens: Tensor) -> Tensor:
        """Map the last block's tokens ``[F, N, C]`` to embeddings ``[F, D]``."""

    @abstractmethod
    def project_patches(self, normed: Tensor) -> Tensor:
        """Embed each token ``[..., C]`` from :meth:`last_norm` as if it were the whole frame."""

    @abstractmethod
    def shares(self, states: Sequence[Tensor]) -> Tensor:
        """Return what each patch adds to its frame's embedding, ``[F, patches, D]``.

        ``states`` are the tokens ``[F, N, C]`` before each of the last blocks, and after the last.
        A vector that is the same for all of a frame's patches may be left over.
        """

    def unmixed(self, tokens: Tensor) -> Tensor:
        """Apply the last block to ``[F, N, C]`` as if each token attended to itself alone."""
        return self.values_added_to(tokens, tokens)

    def values_added_to(self, tokens: Tensor, stream: Tensor) -> Tensor:
        """Likewise, but with ``stream`` in the place of the residual connection's input."""
        parts, values = self.parts(-1), slice(-self.width, None)
        normed = parts.attention_norm(tokens)
        own = F.linear(normed, parts.qkv_weight[values], parts.qkv_bias[values])
        tokens = stream + parts.output(own)
        return tokens + parts.mlp(parts.mlp_norm(tokens))


def attended_values(query: Tensor, tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return the terms ``[F, N, C]`` that one query's attention sums over ``tokens [F, N, C]``.

    The query is ``[F, heads, d]``. ``weight [2C, C]`` and ``bias`` map tokens to keys and values.
    """
    to_keys, to_values = weight.chunk(2)
    # Mapping the query back spares computing the keys, whose bias cancels in the softmax.
    sought = einsum(query, to_keys.unflatten(0, query.shape[1:]), 'f h d, h d c -> f c h')
    attention = (tokens @ sought / query.shape[-1] ** 0.5).softmax(dim=1)
    values = F.linear(tokens, to_values, bias.chunk(2)[1]).unflatten(-1, query.shape[1:])
    return (attention[..., None] * values).flatten(2)


def through_norm(norm: nn.LayerNorm, terms: Tensor, total: Tensor) -> Tensor:
    """Pass the ``terms`` of a ``total`` through its norm, which is linear once it is known."""
    deviation = (total.float().var(dim=-1, correction=0, keepdim=True) + norm.eps).sqrt()
    return norm.weight * (terms - terms.mean(dim=-1, keepdim=True)) / deviation
