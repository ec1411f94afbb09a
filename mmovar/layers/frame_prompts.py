"""Vita-CLIP's prompts for one block (Wasim et al., 2023)."""

import torch
from einops import repeat
from torch import Tensor, nn

from mmovar.layers.frame_message import FrameMessage

_BOUND = 0.0625


class FramePrompts(FrameMessage):
    """Give each frame the shared prompts, a local one from every frame, and its own summary."""

    def __init__(self, width: int, heads: int, frames: int, shared: int) -> None:
        super().__init__(width, heads)
        self.fc.requires_grad_(False)  # The source never trains it.
        for weight in (*self.attn.in_proj_weight.detach().chunk(3), self.attn.out_proj.weight):
            nn.init.xavier_uniform_(weight)
        self.shared = nn.Parameter(torch.empty(shared, width).uniform_(-_BOUND, _BOUND))
        self.local = nn.Parameter(torch.empty(frames, width).uniform_(-_BOUND, _BOUND))

    def forward(self, class_tokens: Tensor) -> Tensor:
        """Map ``[B, T, C]`` to ``[B, T, shared + T + 1, C]``."""
        clips, frames, _ = class_tokens.shape
        shared = repeat(self.shared, 'n c -> b t n c', b=clips, t=frames)
        local = repeat(self.local + self.fc(class_tokens), 'b n c -> b t n c', t=frames)
        summaries = super().forward(class_tokens)[:, :, None]
        return torch.cat([shared, local, summaries.to(local.dtype)], dim=2)
