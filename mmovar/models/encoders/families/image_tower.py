"""What a backbone needs from an image tower.

Shapes: F frames, N tokens of width C, and embeddings of size D.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor

Step = Callable[[Tensor], Tensor]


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
        prefix_tokens: How many tokens, such as a class token, come before the patches.
        grid_size: The rows and columns of patches.
        reads_patches: Whether a frame's embedding is pooled from the last block's patches.
        opens_blocks: Whether its attention is the plain kind that :meth:`parts` describes.
    """

    width: int
    depth: int
    heads: int
    prefix_tokens: int
    grid_size: tuple[int, int]
    reads_patches: bool
    opens_blocks: bool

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

    def unmixed(self, tokens: Tensor) -> Tensor:
        """Apply the last block to ``[F, N, C]`` as if each token attended to itself alone."""
        parts, values = self.parts(-1), slice(-self.width, None)
        normed = parts.attention_norm(tokens)
        own = F.linear(normed, parts.qkv_weight[values], parts.qkv_bias[values])
        tokens = tokens + parts.output(own)
        return tokens + parts.mlp(parts.mlp_norm(tokens))
