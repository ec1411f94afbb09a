"""Find when each action happens."""

import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.errors import InputError
from mmovar.inference.labels import Descriptions
from mmovar.inference.moments import stated_duration
from mmovar.inference.scorer import NEUTRAL_LABELS, Scorer
from mmovar.inference.windows import SlidingWindows
from mmovar.video.files import StrPath

# A calibrated threshold passes this share of the footage that it was calibrated on.
_FALSE_ALARMS = 0.05
FORMAT = 1
THRESHOLD = 0.3
MAX_SCORES = 20_000_000


class Segment(NamedTuple):
    """A stretch of one action. Times are in seconds, and the score is its mean probability."""

    label: str
    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Timeline:
    """A video's segments in order. Whatever lies between them is none of the labels.

    Attributes:
        window: As it was used, in seconds.
        step: Likewise.
        threshold: The probability that a label had to exceed.
        period: The length of a moment.
        best_scores: For each moment, the best label's probability.
        labels: As they were given, without the background.
        scores: For each of those, its probability at each moment, if that was asked for.
    """

    video: str
    duration: float
    window: float
    step: float
    threshold: float
    segments: tuple[Segment, ...]
    period: float
    best_scores: Sequence[float]
    labels: tuple[str, ...] = ()
    scores: np.ndarray | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``timeline --json`` prints."""
        times = {name: round(getattr(self, name), 3) for name in ('duration', 'window', 'step')}
        segments = [
            dict(label=label, start=round(start, 3), end=round(end, 3), score=score)
            for label, start, end, score in self.segments
        ]
        rows = () if self.scores is None else self.scores.astype(float).round(6).tolist()
        return dict(
            format=FORMAT,
            video=self.video,
            **times,
            threshold=self.threshold,
            segments=segments,
            period=self.period,
            scores=dict(zip(self.labels, rows, strict=False)),
        )


class TimelineFinder:
    """Finds segments of the same labels in any number of videos.

    Args:
        background: Labels for what else may be seen. They take their share of the probability,
            and are never reported. For a single label, they default to the neutral ones.
        window: See :class:`SlidingWindows`, also for ``step``, ``cuts`` and ``folder``.
    """

    def __init__(
        self,
        scorer: Scorer,
        labels: ClassSource,
        *,
        descriptions: Descriptions = None,
        background: Sequence[str] = (),
        window: float | None = None,
        step: float | None = None,
        cuts: bool = True,
        folder: Path | None = None,
    ) -> None:
        if not background and len(names := read_classes(labels).names) == 1:
            background = [label for label in NEUTRAL_LABELS if label not in names]
        self._names, self._text = scorer.embed(labels, descriptions, background=background)
        self._windows = SlidingWindows(scorer, window, step, cuts, folder)

    def calibrate(self, path: StrPath) -> float:
        """Return the threshold that rejects 95% of a video that shows none of the labels."""
        return float(np.quantile(self.find(path).best_scores, 1 - _FALSE_ALARMS, method='higher'))

    def find(
        self,
        path: StrPath,
        threshold: float = THRESHOLD,
        progress: Callable[[float], object] = lambda seconds: None,
        all_scores: bool = False,
    ) -> Timeline:
        """Merge the moments that have the same best label, if it exceeds the threshold."""
        if not 0 <= threshold <= 1:
            raise InputError(f'The threshold is {threshold}. Give a probability from 0 to 1.')
        names, moments = self._names, self._windows.moments(path)
        period = float(self._windows.period)
        if all_scores and len(names) * stated_duration(path) / period > MAX_SCORES:
            raise InputError(
                f'These labels would have more than {MAX_SCORES:,} scores along this video. Give '
                'fewer labels, or a part of the video.'
            )
        best, kept = array('d'), array('f')

        def decisions() -> Iterator[int | None]:
            for probabilities in self._windows.probabilities(moments, self._text):
                score, label = probabilities[: len(names)].max(dim=0)
                best.append(float(score))
                if all_scores:
                    kept.extend(probabilities[: len(names)].tolist())
                progress(len(best) * period)
                yield int(label) if score > threshold else None

        runs = [(label, sum(1 for _ in run)) for label, run in groupby(decisions())]
        segments, first = [], 0
        for label, length in runs:
            last = first + length
            if label is not None:
                end = moments.duration if last == len(best) else last * period
                segments.append(Segment(names[label], first * period, end, fmean(best[first:last])))
            first = last
        return Timeline(
            video=os.fspath(path),
            duration=moments.duration,
            window=self._windows.window,
            step=self._windows.hop * period,
            threshold=threshold,
            segments=tuple(segments),
            period=period,
            best_scores=best,
            labels=names,
            scores=np.asarray(kept).reshape(-1, len(names)).T if all_scores else None,
        )
