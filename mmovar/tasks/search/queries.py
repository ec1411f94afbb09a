"""Say which of the frames that a query finds are matches. It needs no PyTorch."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mmovar.encoding.labels import NEUTRAL_LABELS
from mmovar.store.marks import Mark
from mmovar.tasks.search.hits import Found, Hit, Query
from mmovar.video.source import Source

if TYPE_CHECKING:
    from mmovar.encoding.light.model import LightModel
    from mmovar.encoding.model import Model

LEAD = 2.5
"""The logits by which a match leads the neutral labels' mean. See benchmarks/teaching.py."""
_PROMPT = 'photo_of'


def lead_of(model: 'Model | LightModel', words: str) -> np.ndarray:
    """Return what maps a unit vector to the words' lead over the neutral labels."""
    own, neutral = (model.directions(labels, _PROMPT) for labels in ([words], NEUTRAL_LABELS))
    return own[0] - neutral.mean(axis=0)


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
        hit.score / np.linalg.norm(query.weight)
        if query.threshold is None
        else np.exp(-np.logaddexp(0, -hit.score))
    )
    is_match = score > (query.threshold or -np.inf) if lead is None else found.vector @ lead > LEAD
    more = dict(score=float(score), is_match=bool(is_match or is_right))
    return hit.model_copy(update=more | dict(mark='right' if is_right else None))
