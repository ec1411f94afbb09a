"""Score a source in sliding windows, in one pass, and join its moments to events."""

import warnings
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import torch
from pydantic import PlainSerializer, WithJsonSchema, computed_field
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.encoding.along import Tracker
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import NEUTRAL_LABELS, Model
from mmovar.encoding.moments import Moments, stated_duration
from mmovar.encoding.streams import Progress, batched, quietly
from mmovar.encoding.track import Place, each_part, joined
from mmovar.errors import InputError
from mmovar.models import TextFeatures
from mmovar.tasks.results import HIDDEN, Event, Result, Seconds
from mmovar.video.files import StrPath
from mmovar.video.source import Source, Video

THRESHOLD = 0.3
MAX_SCORES = 20_000_000
_USUAL_WINDOW, _SHORTEST_WINDOW, _LONGEST_WINDOW = 2.0, 0.1, 600
_WINDOWS_AT_ONCE = 4
# A calibrated threshold passes this share of the footage that it was calibrated on.
_FALSE_ALARMS, _NEARLY_SURE = 0.05, 0.99

_Row = Annotated[
    np.ndarray,
    PlainSerializer(lambda row: row.astype(float).round(6).tolist()),
    WithJsonSchema(dict(type='array', items=dict(type='number'))),
]


class Timeline(Result):
    """A video's moments, each of ``period`` seconds, and the events that they make up.

    Attributes:
        threshold: The probability that a label has to exceed.
        scores: Each label's probability at each moment, if that was asked for.
        best_labels: Each moment's best label, and ``best_scores`` its probability.
    """

    format: int = 1
    video: str
    duration: Seconds
    window: Seconds
    step: Seconds
    threshold: float
    period: float
    scores: dict[str, _Row]
    best_labels: Annotated[list[str], HIDDEN]
    best_scores: Annotated[list[float], HIDDEN]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def segments(self) -> list[Event]:
        """The runs of moments whose best label exceeds the threshold, with its mean probability."""
        moments = zip(self.best_labels, self.best_scores, strict=True)
        events, last = [], 0
        for label, run in groupby(moments, lambda best: best[1] > self.threshold and best[0]):
            scores = [score for _, score in run]
            start, last = last * self.period, last + len(scores)
            end = self.duration if last == len(self.best_scores) else last * self.period
            if isinstance(label, str):
                events.append(
                    Event(label=label, start=start, end=end, score=fmean(scores), video=self.video)
                )
        return events

    def at(self, threshold: float) -> 'Timeline':
        """Return the timeline at another threshold."""
        return self.model_copy(update=dict(threshold=_checked(threshold)))

    def save(self, path: StrPath) -> None:
        """Write JSON, WebVTT subtitles or a plot, as the suffix says."""
        from mmovar.tasks.timeline.files import write_timeline  # Matplotlib is slow to import.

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
    """Give each moment the mean probabilities of the windows that cover it.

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
    if not background and len(names) == 1:
        background = [label for label in NEUTRAL_LABELS if label not in names]
    text = model.embed(labels, descriptions, background=background)
    moments = Moments(
        period, not one_shot, model.fast, view.num_frames, max(round(step / period), 1)
    )
    tracker = Tracker(model, moments, folder)

    def watch(watched: Source, keeps_all: bool, progress: Progress) -> Timeline:
        best_labels, best_scores, kept, end = [], [], array('f'), 0.0
        for probabilities, reached in _by_moment(
            _by_window(tracker, watched, text, progress), period
        ):
            (score, best), end = probabilities[: len(names)].max(dim=0), reached
            best_labels.append(text.names[int(best)])
            best_scores.append(float(score))
            kept.extend(probabilities[: len(names) * keeps_all].tolist())
        rows = np.asarray(kept).reshape(len(best_scores), -1).T
        return Timeline(
            video=watched.name,
            duration=end,
            window=window,
            step=moments.hop * float(period),
            threshold=threshold,
            period=float(period),
            scores=dict(zip(text.names, rows, strict=False)),
            best_labels=best_labels,
            best_scores=best_scores,
        )

    if calibrate is not None:
        empty = watch(Source.of(calibrate), False, quietly)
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


def _by_window(
    tracker: Tracker, source: Source, text: TextFeatures, progress: Progress
) -> Iterator[tuple[Place, Tensor]]:
    """Yield each window's probabilities ``[K]``. Along a still, they are worked out once."""
    model, rows = tracker.model, chain.from_iterable(tracker.tracks(source, progress))
    windows = (
        tracker.moments.windows(rows)
        if model.sees_frames_alone
        else ((at, [it]) for at, it in rows)
    )
    known: dict[tuple[int, ...], Tensor] = {}
    for batch in batched(windows, _WINDOWS_AT_ONCE):
        if new := {at.frames: joined(parts, 1) for at, parts in batch if at.frames not in known}:
            features = each_part(joined(list(new.values())), lambda part: part.to(model.device))
            views = model.probabilities(features, text).unflatten(0, (len(new), -1))
            known.update(zip(new, views.mean(dim=1), strict=True))
        known = {place.frames: known[place.frames] for place, _ in batch}
        yield from ((place, known[place.frames]) for place, _ in batch)


def _by_moment(
    windows: Iterator[tuple[Place, Tensor]], period: Fraction
) -> Iterator[tuple[Tensor, float]]:
    """Yield each moment's mean over its windows once no more can come, and how far those reach."""
    covering: deque[tuple[int, Tensor]] = deque()
    done = 0

    def until(stop: int, end: float) -> Iterator[tuple[Tensor, float]]:
        for moment in range(done, stop):
            while moment >= covering[0][0]:
                covering.popleft()
            yield torch.stack([scores for _, scores in covering]).mean(dim=0), end

    for place, scores in windows:
        yield from until(first := round(place.start / period), place.end)
        done = first
        covering.append((first + place.moments, scores))
    yield from until(covering[-1][0], place.end)
