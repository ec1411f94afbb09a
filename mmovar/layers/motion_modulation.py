"""Motion-aware modulation (SimVA, Eq. 4 and 5)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRENGTH = 0.5


class MotionModulation(nn.Module):
    """Gains that stress the places where a frame differs from the next."""

    def __init__(self, embed_dim: int, channels: int) -> None:
        super().__init__()
        self.estimate = nn.Conv2d(2 * embed_dim, 2, kernel_size=3, padding=1)
        self.project = nn.Conv2d(2, channels, kernel_size=1)
        for conv in (self.estimate, self.project):
            assert conv.bias is not None
            nn.init.normal_(conv.weight, std=0.001)
            nn.init.zeros_(conv.bias)

    def forward(self, patches: Tensor) -> Tensor:
        """Map patches ``[B, T, H, W, D]`` to gains ``1 + γ`` of shape ``[B, T, H, W, C]``."""
        dtype = self.project.weight.dtype
        # The last frame's pair is dropped only at the end, so that the weights take part in the
        # graph even when it is the only frame.
        pairs = torch.cat([patches, patches.roll(-1, dims=1)], dim=-1).to(dtype)
        offsets = self.estimate(pairs.flatten(0, 1).permute(0, 3, 1, 2)).tanh()
        # What all patches share is the camera's motion.
        offsets = offsets - offsets.mean(dim=(2, 3), keepdim=True)
        gamma = STRENGTH * self.project(offsets).tanh()
        gamma = gamma.permute(0, 2, 3, 1).unflatten(0, patches.shape[:2])
        # In half precision, 1 + γ would round a small γ away.
        return 1 + F.pad(gamma[:, :-1].to(dtype), (0, 0, 0, 0, 0, 0, 0, 1))
