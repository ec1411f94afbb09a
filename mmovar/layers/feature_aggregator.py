"""Aggregation of image features in place of similarities (SimVA, Table 5, row A)."""

from torch import Tensor, nn

from mmovar.layers.base_aggregator import BaseAggregator


class FeatureAggregator(BaseAggregator):
    """Project patches to C channels, refine them as SimVA does a volume, and project them back.

    See :class:`BaseAggregator` for the arguments. Each clip is one volume.
    """

    def forward(self, patches: Tensor) -> Tensor:
        """Map ``[B, T, H, W, D]`` to the same shape."""
        self._check_patches(patches)
        return self._aggregate(patches.unsqueeze(1), patches).squeeze(1)

    def _build_ends(self) -> tuple[nn.Module, nn.Module]:
        return nn.Linear(self.embed_dim, self.channels), nn.Linear(self.channels, self.embed_dim)
