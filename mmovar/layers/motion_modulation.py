"""Motion-aware modulation (SimVA, Eq. 4 and 5)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.layers.whole_blocks import plain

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
        dtype = plain(self.project).weight.dtype
        offsets = self._estimate_offsets(patches.to(dtype)).tanh()
        # What all patches share is the camera's motion.
        offsets = offsets - offsets.mean(dim=(2, 3), keepdim=True)
        gamma = F.linear(offsets, self.project.weight.flatten(1), self.project.bias).tanh()
        # The last frame's γ is dropped only here, so that the weights take part in the graph even
        # when it is the only frame. In half precision, 1 + γ would round a small γ away.
        return 1 + STRENGTH * F.pad(gamma[:, :-1].to(dtype), (0, 0, 0, 0, 0, 0, 0, 1))

    def _estimate_offsets(self, patches: Tensor) -> Tensor:
        """Apply ``estimate`` to each frame joined with the next, giving ``[B, T, H, W, 2]``.

        Convolution kernels are slow for so few outputs. One product gives every tap's term, and
        the terms are then shifted and summed.
        """
        _, _, height, width, embed_dim = patches.shape
        taps = plain(self.estimate).weight.unflatten(1, (2, embed_dim)).permute(1, 3, 4, 0, 2)
        own, following = F.linear(patches, taps.flatten(0, 3)).chunk(2, dim=-1)
        terms = F.pad(own + following.roll(-1, dims=1), (0, 0, 1, 1, 1, 1)).chunk(9, dim=-1)
        shifted = [
            terms[3 * y + x][:, :, y : y + height, x : x + width]
            for y in range(3)
            for x in range(3)
        ]
        assert self.estimate.bias is not None
        return torch.stack(shifted).sum(0) + self.estimate.bias
