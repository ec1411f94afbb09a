"""Find the frames that match a query, as moments."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import PlainSerializer

from mmovar.store.index_table import EVERYWHERE, FrameTable, Match, Rows, Spans
from mmovar.tasks.results import HIDDEN, Event, Seconds
from mmovar.tasks.search.changes import State, state_of
from mmovar.video import VideoError
from mmovar.video.files import StrPath

_FRAMES_PER_HIT, _FEWEST_FRAMES, _VIDEOS_AT_ONCE = 10, 100, 8
_MARGIN, _ROUNDING = 60, 1e-4
# A moment bridges one weak frame, or on the way to a strong one, this share of its length.
_BRIDGED = 0.1
# In logits. Scores as near as this to a peak belong to it, even if a video has nothing lower.
_ALIKE, _LOW_QUANTILE = 2, 0.1
_VIDEOS_PER_HIT, _FEWEST_VIDEOS, _ENOUGH_FRAMES = 5, 50, 200_000


class Hit(Event):
    """A moment, whose best frame is at ``peak``.

    Attributes:
        score: That frame's cosine with the query, or with a fit or marks, its probability.
        state: Whether its video is still as it was indexed.
        is_match: Whether it is more than the closest of what doesn't match.
        mark: Whether it has been marked as right.
    """

    label: str = ''
    score: Annotated[float, PlainSerializer(lambda score: round(score, 5), float)]
    video: str
    peak: Seconds
    state: State = 'ok'
    is_match: bool = True
    mark: Literal['right'] | None = None
    key: Annotated[int, HIDDEN] = 0

    def cut(self, path: StrPath) -> None:
        if (state := state_of(self.key, self.video)) != 'ok':
            raise VideoError(self.video, f'this video is marked {state}. Run mmovar index again.')
        super().cut(path)


class Query(NamedTuple):
    """A frame's logit is its vector times ``weight``, plus ``bias``, unless there is a ``fit``.

    That maps a video's vectors ``[N, R, D]`` to logits ``[N, R]``, and ``weight`` finds videos.
    With a ``threshold``, the logits are log odds, and a match's probability is above it.
    """

    weight: np.ndarray
    bias: float = 0.0
    fit: Callable[[np.ndarray], np.ndarray] | None = None
    threshold: float | None = None


class Found(NamedTuple):
    """A hit whose score is still a logit, and its best frame's vector."""

    hit: Hit
    vector: np.ndarray


def best_moments(
    table: FrameTable,
    query: Query,
    top_k: int,
    period: float,
    spans: Spans | None = None,
    left_out: Callable[[str], list[tuple[float, float]]] = lambda video: [],
) -> list[Found]:
    """Read videos around their best frames, until no other can have a better hit.

    If a hit may go on beyond that, or there are too few, videos are read whole. So a long match is
    one hit, and hides no other. ``left_out`` gives a video's stretches to skip.
    """
    length, count = (
        float(np.linalg.norm(query.weight)),
        max(_FEWEST_FRAMES, _FRAMES_PER_HIT * top_k),
    )

    def search(margin: int | None) -> list[Found] | None:
        found, seen, frames = list[Found](), dict[int, tuple[int, int]](), 0

        def is_wanted(cosine: float) -> bool:
            if len(found) < top_k:
                return True
            if query.fit:
                is_few = len(seen) < max(_FEWEST_VIDEOS, _VIDEOS_PER_HIT * top_k)
                return is_few and frames < _ENOUGH_FRAMES
            return cosine * length + query.bias > found[-1].hit.score + _ROUNDING

        matches, paths = first
        while True:
            best = {match.key: match.score for match in reversed(matches)}
            while keys := [key for key in paths if key not in seen and is_wanted(best[key])]:
                some = keys[: _VIDEOS_AT_ONCE * (2 if margin else 1)]
                seen |= (reading := {key: _around(matches, key, margin) for key in some})
                for key, rows in table.frames_of(reading):
                    span = (spans or {}).get(key, EVERYWHERE)
                    logits = _logits(query, rows, period, span, left_out(paths[key]))
                    frames += len(logits)
                    found += _in_video(rows, logits, top_k, period, key=key, video=paths[key])
                found.sort(key=lambda it: (-it.hit.score, it.hit.video, it.hit.start))
                del found[top_k:]
            is_done = not (matches and is_wanted(matches[-1].score))
            if margin:
                is_whole = all(_ends_within(it.hit, seen[it.hit.key], period) for it in found)
                return found if is_done and is_whole else None
            if is_done:
                return found
            matches, paths = table.nearest(query.weight / length, count, spans, seen)

    first = table.nearest(query.weight / length, count, spans)
    return (None if query.fit else search(_MARGIN)) or search(None) or []


def _logits(
    query: Query,
    rows: Rows,
    period: float,
    span: tuple[int, int],
    left_out: list[tuple[float, float]],
) -> np.ndarray:
    """Return ``[N, R]``. They are -inf outside the span, and in the seconds that are left out."""
    logits = query.fit(rows.vectors) if query.fit else rows.vectors @ query.weight + query.bias
    logits[(rows.positions < span[0]) | (rows.positions >= span[1])] = -np.inf
    for start, end in left_out:
        logits[(start < rows.ends - 1e-3) & (rows.positions * period < end - 1e-3)] = -np.inf
    return logits


def _around(matches: list[Match], key: int, margin: int | None) -> tuple[int, int]:
    own = [match.position for match in matches if match.key == key]
    return (max(min(own) - margin, 0), max(own) + margin) if margin else EVERYWHERE


def _ends_within(hit: Hit, read: tuple[int, int], period: float) -> bool:
    """Whether what it could still bridge has been read."""
    room = 2 + _BRIDGED * (hit.end - hit.start) / period
    first, stop = read
    return (not first or hit.start / period - room > first) and hit.end / period + room < stop


def _in_video(
    rows: Rows, logits: np.ndarray, top_k: int, period: float, **about: object
) -> Iterator[Found]:
    """Of a frame's regions, the best stands for it."""
    offset = int(rows.positions[0])
    scores = np.full(rows.positions[-1] + 1 - offset, -np.inf)
    scores[rows.positions - offset] = logits.max(axis=1)
    for _, (first, peak, last) in zip(range(top_k), moments(scores), strict=False):
        row, end = np.searchsorted(rows.positions, [peak + offset, last + offset])
        region = logits[row].argmax()
        hit = Hit.model_validate(
            dict(
                about,
                start=(first + offset) * period,
                end=rows.ends[end],
                peak=(peak + offset) * period + min(period, rows.ends[row]) / 2,
                score=scores[peak],
                box=None if rows.boxes is None else rows.boxes[row, region].tolist(),
            )
        )
        yield Found(hit, rows.vectors[row, region].copy())


def moments(scores: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yield the first, the best and the last frame of each moment, the best moment first.

    A moment reaches out from a frame while its neighbours keep half of that frame's lead over the
    video's low scores. If it would then run into a better moment, it is only that one's slope.
    """
    if not (seen := np.isfinite(scores)).any():
        return
    low, values, claimed = np.quantile(scores[seen], _LOW_QUANTILE), scores.tolist(), ~seen

    def reach(peak: int, way: int, level: float) -> int:
        edge = at = peak
        while 0 <= (at := at + way) < len(values) and abs(at - edge) <= 2 + _BRIDGED * abs(
            edge - peak
        ):
            if not seen[at]:
                break
            is_far = abs(at - edge) > 2
            if values[at] >= (level + is_far * (values[peak] - level) / 2) and claimed[edge := at]:
                break
        return edge

    for peak in np.argsort(-scores, kind='stable').tolist():
        if not claimed[peak]:
            level = values[peak] - max((values[peak] - low) / 2, _ALIKE)
            first, last = reach(peak, -1, level), reach(peak, 1, level)
            if not (claimed[first] or claimed[last]):
                yield first, peak, last
            claimed[first : last + 1] = True
