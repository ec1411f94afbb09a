"""Where and when a clip matches a label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from einops import einsum, rearrange
from torch import Tensor

from mmovar.encoding.along import Tracker
from mmovar.encoding.clips import Clip
from mmovar.encoding.lengths import is_long
from mmovar.encoding.model import Model
from mmovar.encoding.track import each_part
from mmovar.encoding.whole import LongVideo, whole_tracker
from mmovar.errors import InputError
from mmovar.models import FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.necks import SimilarityVolumeNeck
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes
from mmovar.tasks.prediction import LabelScore, rank
from mmovar.video import probe
from mmovar.video.files import StrPath
from mmovar.video.source import Source


@dataclass(frozen=True)
class Explanation:
    """Maps over the H×W patches of one view, for the M best labels. A model may lack any.

    Attributes:
        ranking: Those labels, scored over all views.
        frames: What the model saw, uint8 ``[T, height, width, 3]``.
        aspect: The width over the height of what those show, which may have been squashed.
        shares: What each patch adds to the label's global logit, beyond what it adds to the mean
            label's, ``[M, T, H, W]``. Their mean is the label's lead.
        similarity: What SimVA's aggregator is given, ``[M, T, H, W]`` (Eq. 1).
        volume: Its output, ``[M, T, H, W]``, whose mean is the volume's logit (Eq. 7).
        motion: How far the motion gain is from its frame's mean, over layers and channels,
            ``[T, H, W]`` (Eq. 5). It is the same for all labels, and 0 in the last frame.
    """

    ranking: tuple[LabelScore, ...]
    frames: np.ndarray
    aspect: float = 1.0
    shares: np.ndarray | None = None
    similarity: np.ndarray | None = None
    volume: np.ndarray | None = None
    motion: np.ndarray | None = None

    def save(self, path: StrPath) -> None:
        """Draw it as a video if the suffix is ``.mp4``, and otherwise as a picture."""
        from mmovar.tasks.explain.files import write_explanation  # Matplotlib is slow to import.

        check_outputs([Path(path)], suffixes.EXPLANATION)
        write_explanation(self, Path(path))


def request_for(model: Model) -> FeatureRequest | None:
    """Return all that explaining and predicting need, or None if there is nothing to explain.

    Shares would take all the frames and tokens that ``fast`` saves.
    """
    recognizer = model.recognizer
    has_shares = getattr(recognizer.backbone, 'has_shares', False) and not model.fast
    can_explain = has_shares or isinstance(recognizer.neck, SimilarityVolumeNeck)
    return recognizer.request | FeatureRequest(shares=has_shares) if can_explain else None


@torch.inference_mode()
def explain(
    model: Model,
    source: Source,
    text: TextFeatures,
    top_k: int = 1,
    tracker: Tracker | None = None,
    clips: dict[str, Clip] | None = None,
) -> Explanation:
    """Explain the best labels, in the window and the view that speak most for the very best.

    ``tracker`` follows a long video, and ``clips`` keeps what was encoded for the next call.
    """
    if (request := request_for(model)) is None:
        raise InputError(
            "An explanation needs each patch's share of a frame's embedding, or SimVA's volume, "
            f'and {model.title} has neither. Give a model such as clip or siglip, without fast.'
        )
    overall = None
    if is_long(source) and model.preprocessor.reads_segments:
        video = LongVideo(tracker or whole_tracker(model), source)
        mean, highest, when = video.summary(lambda it: model.scores(it, text).probabilities)
        overall = mean if len(mean) > 1 else highest
        source = source.cut(*when[mean.argmax()].tolist())
    clips = {} if clips is None else clips
    clip = clips.setdefault(source.name, model.clip(source, request=request))
    view_scores = model.score(clip, text).probabilities
    ranking = rank(
        text.names, np.asarray(view_scores.mean(dim=0) if overall is None else overall), top_k
    )
    chosen = [text.names.index(label) for label, _ in ranking]
    liveliness = model.liveliness(clip.features()).flatten().cpu()
    view, words = int((view_scores[:, chosen[0]] * liveliness).argmax()), text.embeddings[chosen]
    seen, maps = each_part(clip.features(), lambda part: part[view, None]), {}
    if seen.shares is not None:
        leads = words - torch.cat([text.embeddings, model.neutral.embeddings]).mean(dim=0)
        shares = text.logit_scale * seen.relative_to_clip(seen.shares)[0]
        maps['shares'] = einsum(shares, leads, 't h w d, m d -> m t h w')
    if isinstance(neck := model.recognizer.neck, SimilarityVolumeNeck):
        maps |= _stages(neck, seen, words)
    frames = rearrange(clip.pixels()[view], 'c t h w -> t h w c').numpy()
    info, arrays = probe(source), {name: maps[name].cpu().numpy() for name in maps}
    is_squashed = model.preprocessor.squashes and not model.preprocessor.regions
    height, width = (info.height, info.width) if is_squashed else frames.shape[1:3]
    return Explanation(ranking, frames, width / height, **arrays)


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
