"""Find when each action happens."""

import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError
from mmovar.inference.labels import Descriptions
from mmovar.inference.scorer import Scorer
from mmovar.inference.windows import Moments, SlidingWindows
from mmovar.video.files import StrPath

# A calibrated threshold passes this share of the footage that it was calibrated on.
_FALSE_ALARMS = 0.05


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
    """

    video: str
    duration: float
    window: float
    step: float
    threshold: float
    segments: tuple[Segment, ...]
    period: float
    best_scores: Sequence[float]


class TimelineFinder:
    """Finds segments of the same labels in any number of videos.

    Args:
        background: Labels for what else may be seen. They take their share of the probability,
            and are never reported.
        window: See :class:`SlidingWindows`, also for ``step``.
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
    ) -> None:
        self._windows = SlidingWindows(scorer, window, step)
        self._names, self._text = scorer.embed(labels, descriptions, background=background)
        if not background and len(self._names) == 1:
            raise InputError(
                f'With nothing to compete against, {self._names[0]!r} would be found everywhere. '
                'Add labels, or say what else may be seen with --background.'
            )

    def calibrate(self, path: StrPath) -> float:
        """Return the threshold that rejects 95% of a video that shows none of the labels."""
        scores = [score for _, score in self._best(self._windows.moments(path))]
        return float(np.quantile(scores, 1 - _FALSE_ALARMS, method='higher'))

    def find(
        self,
        path: StrPath,
        threshold: float = 0.5,
        progress: Callable[[float], object] = lambda seconds: None,
    ) -> Timeline:
        """Merge the moments that have the same best label, if it exceeds the threshold."""
        if not 0 <= threshold <= 1:
            raise InputError(f'The threshold is {threshold}. Give a probability from 0 to 1.')
        moments, period = self._windows.moments(path), float(self._windows.period)
        scores = array('d')

        def decisions() -> Iterator[int | None]:
            for label, score in self._best(moments):
                scores.append(score)
                progress(moments.duration)
                yield label if score > threshold else None

        runs = [(label, sum(1 for _ in run)) for label, run in groupby(decisions())]
        segments, first = [], 0
        for label, length in runs:
            last = first + length
            if label is not None:
                end = moments.duration if last == len(scores) else last * period
                score = fmean(scores[first:last])
                segments.append(Segment(self._names[label], first * period, end, score))
            first = last
        return Timeline(
            video=os.fspath(path),
            duration=moments.duration,
            window=self._windows.window,
            step=self._windows.hop * period,
            threshold=threshold,
            segments=tuple(segments),
            period=period,
            best_scores=scores,
        )

    def _best(self, moments: Moments) -> Iterator[tuple[int, float]]:
        for probabilities in self._windows.probabilities(moments, self._text):
            score, label = probabilities[: len(self._names)].max(dim=0)
            yield int(label), float(score)
