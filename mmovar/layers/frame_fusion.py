"""Transformer blocks over a clip's frame embeddings."""

import torch
from torch import Tensor, nn

from mmovar.layers.clip_block import clip_block, start_small


class FrameFusion(nn.Module):
    """``Blocks(f + P) + f`` of X-CLIP and ActionCLIP, or without the last term, A5's.

    Args:
        positions: The rows of P, which is the most frames that a clip can have.
        small: Start the blocks and P from N(0, 0.02²). Otherwise the blocks have PyTorch's start,
            and P is from N(0, 0.01²).
    """

    def __init__(
        self,
        width: int,
        positions: int,
        depth: int = 1,
        heads: int | None = None,
        residual: bool = True,
        small: bool = True,
        eps: float = 1e-5,
    ) -> None:
        super().__init__()
        self.positions = nn.Parameter((0.02 if small else 0.01) * torch.randn(positions, width))
        self.blocks = nn.Sequential(*(clip_block(width, heads, eps) for _ in range(depth)))
        self.residual = residual
        if small:
            start_small(self.blocks)

    def no_weight_decay(self) -> set[str]:
        return {'positions'}

    def forward(self, frames: Tensor) -> Tensor:
        """Map ``[B, T, D]`` to the same shape."""
        fused = self.blocks(frames + self.positions[: frames.shape[1]])
        return fused + frames if self.residual else fused
