"""What a word looks like in these videos, beyond what the text encoder says."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class WordMap(nn.Module):
    """Map a word to two directions: one for how frames look, and one for how they change.

    The map is linear and starts at zero. Its gradients lie along the words that it is trained on,
    so it does little to a word that is unlike them.
    """

    def __init__(self, embed_dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(embed_dim, 2 * embed_dim))

    def forward(self, frames: Tensor, words: Tensor) -> Tensor:
        """Map frames ``[B, T, D]`` and words ``[M, D]`` or ``[B, M, D]`` to ``[B, M, T]``."""
        count = frames.shape[1]
        # From −1 to 1, and 0 for a lone frame.
        time = (2 * torch.arange(count, device=frames.device) - (count - 1)) / max(count - 1, 1)
        features = torch.cat([frames, frames * time[:, None]], dim=-1)
        return F.normalize(words, dim=-1) @ F.linear(features, self.weight).transpose(1, 2)
