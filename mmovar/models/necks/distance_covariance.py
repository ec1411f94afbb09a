"""BDC-CLIP's neck (Long et al., 2025)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.distance_covariance import TokenReduction, distance_covariance
from mmovar.layers.precision import without_autocast
from mmovar.models.caching import WeightCache
from mmovar.models.features import (
    Batch,
    ClassScores,
    FeatureRequest,
    Sentences,
    TextFeatures,
    VideoFeatures,
)
from mmovar.registry import MODELS

_TEST_SOFTENING = 5


@MODELS.register_module()
class DistanceCovarianceNeck(nn.Module):
    """Compare clips and classes by the distances between their channels, over all their tokens.

    Args:
        embed_dim: The recognizer supplies it.
        channels: What a token is reduced to. A descriptor has ``channels · (channels + 1) / 2``.
    """

    request = FeatureRequest(patches=True, sentences=True)

    def __init__(self, embed_dim: int, channels: int = 192) -> None:
        super().__init__()
        self.video_reduction = TokenReduction(embed_dim, channels)
        self.text_reduction = TokenReduction(embed_dim, channels)
        self.query, self.key = (nn.Linear(channels, channels, bias=False) for _ in range(2))
        self.logit_scale = nn.Parameter(torch.tensor(math.log(100)))
        self._classes: WeightCache[Tensor] = WeightCache()

    def at_pretrained_rate(self) -> set[str]:
        return {'logit_scale'}

    def train(self, mode: bool = True) -> 'DistanceCovarianceNeck':
        self._classes.clear()
        return super().train(mode)

    def forward(
        self, video: VideoFeatures, text: TextFeatures, batch: Batch | None = None
    ) -> ClassScores:
        """Score the classes, and hand on each clip's descriptor. Training passes its ``batch``."""
        sentences, scale = text.sentences, self.logit_scale.exp()
        classes = self._classes.get(self, sentences, lambda: self._describe_classes(sentences))
        if batch is None:
            # The start is 100, give or take float32's rounding.
            scale = (scale / _TEST_SOFTENING + 1e-4).floor()
        clips = self._describe_clips(video)
        with without_autocast(clips.device):
            return ClassScores(scale * F.normalize(clips, dim=-1) @ classes.T, features=clips)

    def _describe_clips(self, video: VideoFeatures) -> Tensor:
        assert video.patches is not None
        tokens = torch.cat([video.frames[:, :, None], video.patches.flatten(2, 3)], dim=2)
        reduced = self.video_reduction(tokens)
        summaries = reduced[:, :, 0]
        frames = distance_covariance(reduced, summaries)
        scores = self.query(summaries) @ self.key(summaries).mT / summaries.shape[-1] ** 0.5
        # The mean of A·V + V over time weighs each frame by its column of A.
        weights = scores.float().softmax(dim=-1).sum(dim=1) + 1
        return (weights[..., None] * frames).mean(dim=1)

    def _describe_classes(self, sentences: Sentences) -> Tensor:
        if sentences.words is None:
            raise InputError("BDC-CLIP reads a text's words. Set model.text_encoder.words=True.")
        words, ends = map(self.text_reduction, (sentences.words, sentences.embeddings))
        return sentences.direction_by_class(distance_covariance(words, ends))
