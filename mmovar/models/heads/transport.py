"""OST's head (Chen et al., 2024)."""

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from mmovar.errors import InputError
from mmovar.layers.precision import exact_product
from mmovar.layers.sinkhorn import transport_plan
from mmovar.models.features import ClassScores, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.heads.matching import MatchingHead
from mmovar.registry import MODELS

_SHARPNESS = 10
_SENTENCES = 8


@MODELS.register_module()
class TransportHead(MatchingHead):
    """Match frames with each of a class's two sets of four sentences, by optimal transport.

    The first four prompts say what one sees, and the last four the action's steps. Fewer prompts
    are repeated to fill the eight places. It has no weights.

    Args:
        group: As for :class:`MatchingHead`, and so is ``weight``.
    """

    request = FeatureRequest(sentences=True)

    def __init__(self, group: int | None = 32, weight: float = 2.0) -> None:
        super().__init__(group, weight)

    def summarise(self, video: VideoFeatures) -> Tensor:
        return F.normalize(video.frames.float(), dim=-1)

    def match(self, summaries: Tensor, text: TextFeatures) -> Tensor:
        if (most := max(text.sentences.counts)) > _SENTENCES:
            raise InputError(f'OST takes up to {_SENTENCES} prompts a class, and one has {most}.')
        sets = rearrange(text.sentences.table(_SENTENCES), 'k (two s) d -> k two s d', two=2)
        cosines = exact_product(summaries, sets, 'b t d, k two s d -> b k two t s')
        matched = (transport_plan(_SHARPNESS * cosines) * cosines).sum(dim=(-2, -1))
        return text.logit_scale * (matched + cosines.mean(dim=(-2, -1))).mean(dim=-1)

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return logits ``[B, K]``."""
        return self.match(self.summarise(video), text)
