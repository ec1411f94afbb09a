"""Vita-CLIP's prompts for one block (Wasim et al., 2023)."""

import torch
from einops import repeat
from torch import Tensor, nn

from mmovar.layers.frame_message import FrameMessage


def random_prompts(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.0625, 0.0625))


class FramePrompts(FrameMessage):
    """Give each frame a local prompt from every frame, and its own summary of them all."""

    def __init__(self, width: int, heads: int, frames: int) -> None:
        super().__init__(width, heads)
        self.fc.requires_grad_(False)  # The source never trains it.
        for weight in (*self.attn.in_proj_weight.detach().chunk(3), self.attn.out_proj.weight):
            nn.init.xavier_uniform_(weight)
        self.local = random_prompts(frames, width)

    def forward(self, class_tokens: Tensor) -> Tensor:
        """Map ``[B, T, C]`` to ``[B, T, T + 1, C]``."""
        local = repeat(self.local + self.fc(class_tokens), 'b n c -> b t n c', t=len(self.local))
        return torch.cat([local, super().forward(class_tokens)[:, :, None].to(local.dtype)], dim=2)
