"""Where and when a clip matches a label."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from einops import einsum, rearrange
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError
from mmovar.inference.frames import combine, encode_videos
from mmovar.inference.labels import Descriptions
from mmovar.inference.predictor import LabelScore, rank
from mmovar.inference.scorer import NEUTRAL_LABELS, Scorer
from mmovar.models import FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.necks import SimilarityVolumeNeck


@dataclass(frozen=True)
class Explanation:
    """Maps over the H×W patches of one view, for the M best labels. A model may lack any.

    Attributes:
        ranking: Those labels, scored over all views.
        frames: What the model saw, uint8 ``[T, height, width, 3]``.
        shares: What each patch adds to the label's global logit, beyond what it adds to the mean
            label's, ``[M, T, H, W]``. Their mean is the label's lead.
        similarity: What SimVA's aggregator is given, ``[M, T, H, W]`` (Eq. 1).
        volume: Its output, ``[M, T, H, W]``, whose mean is the volume's logit (Eq. 7).
        motion: How far the motion gain is from its frame's mean, over layers and channels,
            ``[T, H, W]`` (Eq. 5). It is the same for all labels, and 0 in the last frame.
    """

    ranking: tuple[LabelScore, ...]
    frames: np.ndarray
    shares: np.ndarray | None = None
    similarity: np.ndarray | None = None
    volume: np.ndarray | None = None
    motion: np.ndarray | None = None


def can_explain(scorer: Scorer) -> bool:
    return _has_shares(scorer) or isinstance(scorer.recognizer.neck, SimilarityVolumeNeck)


class Explainer:
    """A video's views, of uint8 ``[views, 3, T, height, width]``, encoded once for any labels.

    Attributes:
        features: They include all that prediction needs.
    """

    @torch.inference_mode()
    def __init__(self, scorer: Scorer, views: Tensor) -> None:
        recognizer = scorer.recognizer
        if not can_explain(scorer):
            raise InputError(
                "An explanation needs each patch's share of a frame's embedding, or SimVA's "
                f'volume, and {recognizer.title} has neither. Give a model such as clip or siglip.'
            )
        request = recognizer.request | FeatureRequest(shares=_has_shares(scorer))
        self._scorer, self._views = scorer, views
        self.features = encode_videos(recognizer, [views], request)

    @torch.inference_mode()
    def explain(
        self, labels: ClassSource, descriptions: Descriptions = None, top_k: int = 1
    ) -> Explanation:
        """Explain the best labels, in the view that speaks most for the very best."""
        scorer = self._scorer
        names, text = scorer.embed(labels, descriptions)
        score = scorer.probabilities if len(names) > 1 else scorer.independent
        view_scores = score(self.features, text, len(self._views))
        ranking = rank(names, view_scores.mean(dim=0), top_k)
        chosen = [names.index(label) for label, _ in ranking]
        view = int(view_scores[:, chosen[0]].argmax())
        clip, maps = combine([self.features], lambda part: part[view, None]), {}
        if clip.shares is not None:
            neutral = scorer.embed(NEUTRAL_LABELS)[1]
            usual = torch.cat([text.embeddings, neutral.embeddings]).mean(dim=0)
            maps['shares'] = _shares(
                clip, replace(text, embeddings=text.embeddings[chosen] - usual)
            )
        if isinstance(neck := scorer.recognizer.neck, SimilarityVolumeNeck):
            maps |= _stages(neck, clip, text.embeddings[chosen])
        frames = rearrange(self._views[view], 'c t h w -> t h w c').numpy()
        return Explanation(ranking, frames, **{name: maps[name].cpu().numpy() for name in maps})


def _has_shares(scorer: Scorer) -> bool:
    return getattr(scorer.recognizer.backbone, 'has_shares', False)


def _shares(clip: VideoFeatures, text: TextFeatures) -> Tensor:
    assert clip.shares is not None
    shares = clip.relative_to_clip(clip.shares)[0]
    return text.logit_scale * einsum(shares, text.embeddings, 't h w d, m d -> m t h w')


def _stages(neck: SimilarityVolumeNeck, clip: VideoFeatures, words: Tensor) -> dict[str, Tensor]:
    gains = neck.aggregator.motion_gains(neck.guides(clip))[:, 0]
    # What all patches share is a learned bias, which would drown what moves.
    deviation = (gains - gains.mean(dim=(2, 3), keepdim=True)).abs()
    return dict(
        similarity=neck.similarity(clip, words)[0],
        volume=neck.volume(clip, words)[0],
        # A stack of no layers has no gains to take the mean of.
        motion=deviation.mean(dim=(0, -1)).nan_to_num(),
    )
