"""ActionCLIP's head (Wang et al., 2021)."""

import random
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from mmovar.errors import InputError
from mmovar.layers.frame_fusion import FrameFusion
from mmovar.layers.precision import exact_product
from mmovar.models.features import ClassScores, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.heads.matching import MatchingHead
from mmovar.models.mixtures import Mixture
from mmovar.registry import MODELS

_MOST_FRAMES = 77
_TEST_SCALE = 100


@MODELS.register_module()
class ActionCLIPHead(MatchingHead):
    """Fuse the frames. Train on one template for each clip, and test on each template in turn.

    Args:
        embed_dim: The recognizer supplies it.
        depth: The blocks over time.
        eps: Of their norms.
    """

    request = FeatureRequest(sentences=True)

    def __init__(self, embed_dim: int, depth: int = 6, eps: float = 1e-12) -> None:
        super().__init__()
        self.fusion = FrameFusion(embed_dim, _MOST_FRAMES, depth, eps=eps)

    def summarise(self, video: VideoFeatures) -> Tensor:
        if video.frames.shape[1] > _MOST_FRAMES:
            raise InputError(f'ActionCLIP takes at most {_MOST_FRAMES} frames. Lower num_frames.')
        return replace(video, frames=self.fusion(video.frames)).clip

    def own_prompts(self, prompts: Sequence[str], seed: int) -> tuple[str, ...]:
        return (random.Random(seed).choice(prompts),)

    def match(self, summaries: Tensor, text: TextFeatures) -> Tensor:
        return text.logit_scale * text.cosines(summaries)

    def mixture(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Mixture:
        """Return the logits of each template, whose probabilities count equally."""
        templates = text.sentences.table()
        cosines = exact_product(self.summarise(video), templates, 'b d, k s d -> b s k')
        return Mixture(_TEST_SCALE * cosines)

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return the logarithms of the mixed probabilities, ``[B, K]``."""
        return self.mixture(video, text).among()
