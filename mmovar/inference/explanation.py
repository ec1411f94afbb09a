"""What SimVA sees in a clip (its Figures 3 and 4)."""

from dataclasses import dataclass

import numpy as np
import torch
from einops import rearrange

from mmovar.catalog.lists.classes import ClassSource
from mmovar.inference.clips import Video
from mmovar.inference.frames import combine
from mmovar.inference.labels import Descriptions
from mmovar.inference.predictor import LabelScore, rank
from mmovar.inference.scorer import Scorer


@dataclass(frozen=True)
class Explanation:
    """Maps over the H×W patches of one view, for the M best labels.

    Attributes:
        ranking: Those labels, scored over all views.
        frames: What the model saw, uint8 ``[T, height, width, 3]``.
        similarity: Each patch's cosine with each label, ``[M, T, H, W]`` (Eq. 1).
        volume: The aggregator's output, ``[M, T, H, W]``. Its mean is the volume's logit (Eq. 7),
            to which the head may add the global one.
        motion: How far the motion gain is from its frame's mean, over layers and channels,
            ``[T, H, W]`` (Eq. 5). It is the same for all labels, and 0 in the last frame.
    """

    ranking: tuple[LabelScore, ...]
    frames: np.ndarray
    similarity: np.ndarray
    volume: np.ndarray
    motion: np.ndarray


@torch.inference_mode()
def explain(
    scorer: Scorer,
    video: Video,
    labels: ClassSource,
    *,
    descriptions: Descriptions = None,
    top_k: int = 1,
) -> Explanation:
    """Explain the best labels, in the view that speaks most for the very best."""
    neck = scorer.volume_neck('An explanation')
    names, text = scorer.embed(labels, descriptions)
    views = scorer.clips.read(video)
    features = scorer.encode([views])
    view_scores = scorer.probabilities(features, text, len(views))
    ranking = rank(names, view_scores.mean(dim=0), top_k)
    chosen = [names.index(label) for label, _ in ranking]
    view = int(view_scores[:, chosen[0]].argmax())

    clip = combine([features], lambda part: part[view, None])
    assert clip.patches is not None
    patches, embeddings = clip.patches, text.embeddings[chosen]
    gains = neck.aggregator.motion_gains(patches)[:, 0]
    # What all patches share is a learned bias, which would drown what moves.
    deviation = (gains - gains.mean(dim=(2, 3), keepdim=True)).abs()
    return Explanation(
        ranking=ranking,
        frames=rearrange(views[view], 'c t h w -> t h w c').numpy(),
        similarity=neck.similarity(patches, embeddings)[0].cpu().numpy(),
        volume=neck.volume(clip, embeddings)[0].cpu().numpy(),
        # A stack of no layers has no gains to take the mean of.
        motion=deviation.mean(dim=(0, -1)).nan_to_num().cpu().numpy(),
    )
