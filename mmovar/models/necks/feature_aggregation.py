"""Row A of SimVA's Table 5, which aggregates features in place of similarities."""

from typing import Any, ClassVar

import torch.nn.functional as F
from torch import nn

from mmovar.layers import FeatureAggregator
from mmovar.models.features import Batch, ClassScores, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class FeatureAggregationNeck(nn.Module):
    """Send the patches through SimVA's stack, pool them, and score by the scaled cosine.

    Args:
        embed_dim: The recognizer supplies it.
        aggregator: The other arguments of :class:`mmovar.layers.FeatureAggregator`.
    """

    request = FeatureRequest(patches=True)
    passes_on: ClassVar = FeatureAggregator

    def __init__(self, embed_dim: int, **aggregator: Any) -> None:
        super().__init__()
        self.aggregator = FeatureAggregator(embed_dim, **aggregator)

    def forward(
        self, video: VideoFeatures, text: TextFeatures, batch: Batch | None = None
    ) -> ClassScores:
        pooled = self.aggregator(video.patches).float().mean(dim=(1, 2, 3))
        return ClassScores(text.logit_scale * text.cosines(F.normalize(pooled, dim=-1)))
