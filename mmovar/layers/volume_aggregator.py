"""SimVA's aggregator."""

from typing import cast

import torch
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.base_aggregator import BaseAggregator
from mmovar.layers.whole_blocks import runs_whole
from mmovar.ops.cpu.embedding import embed_maps

EMBEDDING_KERNEL = 7


class VolumeAggregator(BaseAggregator):
    """Refine a similarity volume, each class on its own (SimVA, Eq. 3 to 7).

    The defaults are the paper's model. See :class:`BaseAggregator` for the arguments.
    """

    def forward(self, similarity: Tensor, patches: Tensor) -> Tensor:
        """Map cosines ``[B, M, T, H, W]`` and patches ``[B, T, H, W, D]`` to scores.

        The scores have the cosines' shape. Their mean over T, H and W is a class's logit.
        """
        self._check_patches(patches)
        if (*similarity.shape[:1], *similarity.shape[2:]) != tuple(patches.shape[:4]) or (
            similarity.shape[1] == 0
        ):
            raise InputError(
                f"VolumeAggregator: a similarity volume {list(similarity.shape)} doesn't fit "
                f'patches {list(patches.shape)}. Give [B, M, T, H, W] and [B, T, H, W, D], with '
                'at least one class.'
            )
        return self._aggregate(similarity, patches).squeeze(-1)

    def _build_ends(self) -> tuple[nn.Module, nn.Module]:
        embed = nn.Conv2d(1, self.channels, EMBEDDING_KERNEL, padding=EMBEDDING_KERNEL // 2)
        return embed, nn.Linear(self.channels, 1)

    def _embed(self, similarity: Tensor, backend: str) -> Tensor:
        maps = similarity.flatten(0, 2)
        if not torch.is_grad_enabled() and runs_whole(self, maps, backend):
            z = embed_maps(maps, cast(Tensor, self.embed.weight), cast(Tensor, self.embed.bias))
        else:
            z = self.embed(maps.unsqueeze(1)).permute(0, 2, 3, 1)
        return z.contiguous().view(*similarity.shape, self.channels)
