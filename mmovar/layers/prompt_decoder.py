"""A layer of X-CLIP's video-specific prompts (Ni et al., 2022)."""

import torch.nn.functional as F
from einops import rearrange
from open_clip.transformer import QuickGELU
from torch import Tensor, nn

from mmovar.layers.clip_block import start_small


class PromptDecoderLayer(nn.Module):
    """Let each class attend to a clip's context. Classes never meet."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), QuickGELU(), nn.Linear(4 * width, width)
        )
        start_small(self)

    def forward(self, classes: Tensor, context: Tensor) -> Tensor:
        """Map ``classes [B, K, D]``, given ``context [B, N, D]``, to the same shape."""
        inputs = self.query(self.attention_norm(classes)), self.key(context), self.value(context)
        split = (rearrange(each, 'b n (h d) -> b h n d', h=self.heads) for each in inputs)
        mixed = F.scaled_dot_product_attention(*split)
        classes = classes + self.output(rearrange(mixed, 'b h k d -> b k (h d)'))
        return classes + self.mlp(self.mlp_norm(classes))
