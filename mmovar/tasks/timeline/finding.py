"""Score a source in sliding windows, in one pass, and join its moments to events."""

import warnings
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, WithJsonSchema
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.encoding.along import Tracker
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments, stated_duration
from mmovar.encoding.streams import Progress, quietly
from mmovar.encoding.track import Place
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes
from mmovar.tasks.results import HIDDEN, Event, Result, Seconds
from mmovar.video.files import StrPath
from mmovar.video.source import Source, Video

THRESHOLD = 0.5
MAX_SCORES = 20_000_000
_USUAL_WINDOW, _SHORTEST_WINDOW, _LONGEST_WINDOW = 2.0, 0.1, 600
# A calibrated threshold passes this share of the footage that it was calibrated on.
_FALSE_ALARMS, _NEARLY_SURE = 0.05, 0.99

_Row = Annotated[
    np.ndarray,
    PlainSerializer(lambda row: row.astype(float).round(6).tolist()),
    WithJsonSchema(dict(type='array', items=dict(type='number'))),
]
_Run = tuple[int, int, int, float]
"""Its first moment, its label's position, the moment after its last, and its mean score."""


class Timeline(Result):
    """A video's moments, each of ``period`` seconds, and the events that they make up.

    Attributes:
        threshold: The score that a label has to exceed.
        segments: The runs of moments in which one does, with its mean score. They may overlap.
        scores: Each label's score at each moment, if that was asked for.
        best_scores: The highest at each moment.
    """

    format: int = 2
    video: str
    duration: Seconds
    window: Seconds
    step: Seconds
    threshold: float
    segments: list[Event]
    period: float
    scores: dict[str, _Row]
    best_scores: Annotated[list[float], HIDDEN]
    fps: Annotated[float | None, HIDDEN] = None

    def at(self, threshold: float) -> 'Timeline':
        """Return the timeline at another threshold."""
        if not self.scores:
            raise InputError('Another threshold needs the scores. Leave all_scores on.')
        moments = np.stack(list(self.scores.values()), axis=1)
        return self.with_runs(list(self.scores), _runs(moments, _checked(threshold)), threshold)

    def with_runs(
        self, labels: Sequence[str], runs: Iterable[_Run], threshold: float
    ) -> 'Timeline':
        segments = [
            Event(
                label=labels[label],
                start=first * self.period,
                end=self.duration if stop == len(self.best_scores) else stop * self.period,
                score=score,
                video=self.video,
                fps=self.fps,
            )
            for first, label, stop, score in sorted(runs)
        ]
        return self.model_copy(update=dict(threshold=threshold, segments=segments))

    def save(self, path: StrPath) -> None:
        """Write JSON, WebVTT subtitles or a plot, as the suffix says."""
        from mmovar.tasks.timeline.files import write_timeline  # Matplotlib is slow to import.

        check_outputs([Path(path)], suffixes.TIMELINE)
        write_timeline(self, Path(path))


def find_timeline(
    model: Model,
    source: Source,
    labels: ClassSource,
    *,
    descriptions: Descriptions = None,
    background: Sequence[str] = (),
    window: float | None = None,
    step: float | None = None,
    one_shot: bool = False,
    threshold: float = THRESHOLD,
    calibrate: Video | None = None,
    all_scores: bool = True,
    progress: Progress = quietly,
    folder: Path | None = None,
) -> Timeline:
    """Judge each label on its own against the background, in the windows that cover a moment.

    The settings are the flags of ``mmovar timeline``. Without ``all_scores``, only each moment's
    best is kept. ``folder`` holds the features, if the store that all commands share shouldn't.
    """
    view, names = model.preprocessor, read_classes(labels).names
    window = (view.seconds or _USUAL_WINDOW) if window is None else window
    if not _SHORTEST_WINDOW <= window <= _LONGEST_WINDOW:
        raise InputError(
            f'The window is {window} seconds. Give {_SHORTEST_WINDOW} to {_LONGEST_WINDOW}.'
        )
    if not 0 < (step := window / 4 if step is None else step) <= window:
        raise InputError(
            f'The step is {step} seconds. Give more than 0, and at most the window, {window:g}, or '
            'parts of the video would go unseen.'
        )
    period = Fraction(window).limit_denominator(10**6) / view.num_frames
    threshold = _checked(threshold)
    if all_scores and len(names) * stated_duration(source) / period > MAX_SCORES:
        raise InputError(
            f'These labels would have more than {MAX_SCORES:,} scores along this video. Give '
            'fewer labels, or a part of the video.'
        )
    text = model.embed(labels, descriptions, background=background)
    moments = Moments(
        period, not one_shot, model.fast, view.num_frames, max(round(step / period), 1)
    )
    tracker = Tracker(model, moments, folder)
    score = partial(model.against_background, text=text, count=len(names))

    def watch(watched: Source, keeps_all: bool, progress: Progress) -> Timeline:
        best_scores, kept, end = [], array('f'), 0.0

        def each_moment() -> Iterator[np.ndarray]:
            nonlocal end
            windows = tracker.windows(watched.timed(), score, progress)
            for scores, reached in _by_moment(windows, period):
                end = reached
                best_scores.append(float(scores.max()))
                kept.extend(scores[: len(names) * keeps_all].tolist())
                yield scores

        runs = list(_runs(each_moment(), threshold))
        rows = np.asarray(kept).reshape(len(best_scores), -1).T
        return Timeline(
            video=watched.name,
            duration=end,
            window=window,
            step=moments.hop * float(period),
            threshold=threshold,
            segments=[],
            period=float(period),
            scores=dict(zip(text.names, rows, strict=False)),
            best_scores=best_scores,
            fps=watched.fps,
        ).with_runs(text.names, runs, threshold)

    if calibrate is not None:
        empty = watch(Source.of(calibrate, source.fps), False, quietly)
        threshold = float(np.quantile(empty.best_scores, 1 - _FALSE_ALARMS, method='higher'))
        if threshold > _NEARLY_SURE:
            warnings.warn(
                f'the model is sure that it sees a label in {empty.video}, so little will pass. '
                'Name what that video shows with --background.',
                stacklevel=2,
            )
    return watch(source, all_scores, progress)


def _checked(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise InputError(f'The threshold is {threshold}. Give a probability from 0 to 1.')
    return threshold


def _runs(moments: Iterable[np.ndarray], threshold: float) -> Iterator[_Run]:
    """Yield each label's runs above the threshold, as they end."""
    running: dict[int, list[float]] = {}
    for now, scores in enumerate(chain(moments, [np.empty(0)])):
        above = set(np.flatnonzero(scores.astype(float) > threshold).tolist())
        for label in running.keys() - above:
            ended = running.pop(label)
            yield now - len(ended), label, now, fmean(ended)
        for label in above:
            running.setdefault(label, []).append(float(scores[label]))


def _by_moment(
    windows: Iterator[tuple[Place, Tensor]], period: Fraction
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each moment's mean over its windows once no more can come, and how far those reach.

    In a gap, nothing happens.
    """
    covering: deque[tuple[int, np.ndarray]] = deque()
    done = 0

    def until(stop: int, end: float) -> Iterator[tuple[np.ndarray, float]]:
        for moment in range(done, stop):
            while covering and moment >= covering[0][0]:
                covering.popleft()
            seen = [each for _, each in covering] or [np.zeros(len(scores))]
            yield np.mean(seen, axis=0).astype(np.float32), end

    for place, scores in windows:
        yield from until(first := round(place.start / period), place.end)
        done = first
        covering.append((first + place.moments, scores.numpy()))
    yield from until(covering[-1][0], place.end)
