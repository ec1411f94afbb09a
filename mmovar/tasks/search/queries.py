"""Turn words, a fit or marks into a query, and what it finds into hits."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.special import expit

from mmovar.encoding.model import NEUTRAL_LABELS, Model
from mmovar.models import VideoFeatures
from mmovar.models.heads import AdaptedHead
from mmovar.store.marks import Mark
from mmovar.tasks.search.hits import Found, Hit, Query
from mmovar.video.source import Source

LEAD = 2.5
"""The logits by which a match leads the neutral labels' mean. See benchmarks/teaching.py."""
_PROMPT, _WINDOW, _WINDOWS_AT_ONCE = 'photo_of', 2.0, 4096


@torch.inference_mode()
def lead_of(model: Model, words: str) -> np.ndarray:
    """Return what maps a unit vector to the words' lead over the neutral labels."""
    plain = model.without_fit()
    own, neutral = (plain.embed(it, prompt=_PROMPT) for it in ([words], NEUTRAL_LABELS))
    return (
        (own.logit_scale * (own.embeddings[0] - neutral.embeddings.mean(0))).float().cpu().numpy()
    )


@torch.inference_mode()
def by_fit(model: Model, words: str, period: float) -> Query | None:
    """Score frames with their neighbours, if the model was fitted on these words."""
    head, frames = model.recognizer.head, model.preprocessor.num_frames
    if not isinstance(head, AdaptedHead):
        return None
    text = model.embed([words])  # It says so if they are no class.
    if (threshold := model.threshold_of(words)) is None:
        return None
    if model.detector:
        offsets = np.floor(np.arange(1 - frames, 1) * model.detector.window / frames / period)
    else:
        reach = max((model.preprocessor.seconds or _WINDOW) / period / 2, 1)
        offsets = np.linspace(-reach, reach, max(frames, 2)).round()

    @torch.inference_mode()
    def fit(vectors: np.ndarray) -> np.ndarray:
        rows = np.clip(np.arange(len(vectors))[:, None] + offsets.astype(int), 0, len(vectors) - 1)
        odds = []
        for some in np.array_split(rows, len(rows) // _WINDOWS_AT_ONCE + 1):
            windows = torch.from_numpy(vectors[some]).transpose(1, 2).flatten(0, 1)
            odds.append(model.own_odds(VideoFeatures(windows.to(model.device)), text).cpu())
        return torch.cat(odds).double().view(len(vectors), -1).numpy()

    # What a change leads to is what its frames look like.
    look, change = head.weight[(head.anchors @ text.embeddings[0]).argmax()].chunk(2)
    weight = text.logit_scale / 2 * text.embeddings[0] + look + change * bool(model.detector)
    return Query(weight.float().cpu().numpy(), fit=fit, threshold=threshold)


def marks_by_video(marks: list[Mark]) -> Callable[[str], list[Mark]]:
    """A video that is moved or renamed keeps its marks."""

    @cache
    def marks_in(video: str) -> list[Mark]:
        content = Source(video).content() if marks else None
        return [mark for mark in marks if mark.content == content]

    return marks_in


def as_hit(found: Found, query: Query, lead: np.ndarray | None, marks: list[Mark]) -> Hit:
    """Any ``lead`` says what matches, and ``marks`` are those of the hit's video."""
    hit = found.hit
    is_right = any(it.is_right and it.start < hit.end and hit.start < it.end for it in marks)
    score = (
        hit.score / np.linalg.norm(query.weight) if query.threshold is None else expit(hit.score)
    )
    is_match = score > (query.threshold or -np.inf) if lead is None else found.vector @ lead > LEAD
    more = dict(score=float(score), is_match=bool(is_match or is_right))
    return hit.model_copy(update=more | dict(mark='right' if is_right else None))
