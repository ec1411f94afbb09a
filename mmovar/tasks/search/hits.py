"""Find the frames that match a query, as moments."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer

from mmovar.store.index_table import FrameTable, Match
from mmovar.tasks.results import HIDDEN, Event, Seconds
from mmovar.tasks.search.changes import State, state_of
from mmovar.video import VideoError
from mmovar.video.files import StrPath

# One weak frame between two strong ones doesn't part them.
_LONGEST_STEP = 2
_FRAMES_PER_HIT, _FEWEST_FRAMES, _MOST_FRAMES = 10, 100, 20_000


class Hit(Event):
    """Its score is the cosine of its best frame, which is at ``peak``, with the query.

    Its ``state`` says whether its video is still as it was indexed.
    """

    label: Annotated[str, HIDDEN] = ''
    score: Annotated[float, PlainSerializer(lambda score: round(score, 5), float)]
    video: str
    peak: Seconds
    state: State = 'ok'
    key: Annotated[int, HIDDEN] = 0

    def cut(self, path: StrPath) -> None:
        if (state := state_of(self.key, self.video)) != 'ok':
            raise VideoError(self.video, f'this video is marked {state}. Run mmovar index again.')
        super().cut(path)


def best_moments(
    table: FrameTable, query: np.ndarray, top_k: int, period: float, fps: float | None = None
) -> list[Hit]:
    """Look at more and more frames, since one long moment may hold all of the best."""
    count = max(_FEWEST_FRAMES, _FRAMES_PER_HIT * top_k)
    while True:
        matches, paths = table.nearest(query, count)
        hits = merge(matches, paths, period)
        if len(hits) >= top_k or len(matches) < count or count >= _MOST_FRAMES:
            break
        count = min(4 * count, _MOST_FRAMES)
    return [
        hit.model_copy(update=dict(state=state_of(hit.key, hit.video), fps=fps))
        for hit in hits[:top_k]
    ]


def merge(matches: Sequence[Match], paths: Mapping[int, str], period: float) -> list[Hit]:
    """Return the moments among the matches, best first.

    A moment reaches out from a frame for as long as its neighbours keep half of that frame's lead
    over the median match. If it would then run into a better moment, it is only that one's slope.
    """
    if not matches:
        return []
    typical = median(match.score for match in matches)
    # Of a frame's regions, the best stands for it.
    frames = {
        (match.key, match.position): match for match in sorted(matches, key=lambda m: m.score)
    }
    claimed: set[Match] = set()
    hits = []
    for peak in sorted(frames.values(), key=lambda m: (-m.score, paths[m.key], m.position)):
        if peak in claimed:
            continue
        level = min(peak.score, (peak.score + typical) / 2)
        before, after = (_reach(frames, claimed, peak, way, level) for way in (-1, 1))
        first, last = before[-1], after[-1]
        if claimed.isdisjoint((first, last)):
            middle = peak.position * period + min(period, peak.end) / 2
            video, start = paths[peak.key], first.position * period
            times: dict[str, Any] = dict(start=start, end=last.end, peak=middle, box=peak.box)
            hits.append(Hit(video=video, key=peak.key, score=peak.score, **times))
        claimed.update(before, after)
    return hits


def _reach(
    frames: Mapping[tuple[int, int], Match],
    claimed: set[Match],
    peak: Match,
    way: int,
    level: float,
) -> list[Match]:
    """Walk from the peak while frames hold the level, up to the first that is claimed."""
    walked, position = [peak], peak.position
    while abs(position - walked[-1].position) < _LONGEST_STEP and walked[-1] not in claimed:
        position += way
        if (frame := frames.get((peak.key, position))) and frame.score >= level:
            walked.append(frame)
    return walked
