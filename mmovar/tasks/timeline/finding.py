"""A recording's timeline: its scores and its events, in one pass."""

import warnings
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, WithJsonSchema
from torch import Tensor

from mmovar.encoding.moments import stated_duration
from mmovar.encoding.streams import Progress, quietly, side_by_side
from mmovar.encoding.track import Place
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes
from mmovar.tasks.results import HIDDEN, Event, Result, Seconds
from mmovar.tasks.timeline.false_alarms import allowed_thresholds, checked_rate, warn_if_too_short
from mmovar.tasks.timeline.judge import Judge
from mmovar.tasks.timeline.rule import MIN_LENGTH, Moment, Rule, Run
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.source import Source

MAX_SCORES = 20_000_000
_NEARLY_SURE = 0.999

_Row = Annotated[
    np.ndarray,
    PlainSerializer(lambda row: row.astype(float).round(6).tolist()),
    WithJsonSchema(dict(type='array', items=dict(type='number'))),
]


class Timeline(Result):
    """A video's moments, each of ``period`` seconds, and the events that they make up.

    Attributes:
        thresholds: The score that each label has to exceed. ``threshold`` is the lowest.
        segments: The events, each with its mean score. They may overlap.
        scores: Each label's score at each moment, if that was asked for.
        best_scores: The highest at each moment.
        seen: The seconds of footage, which are the duration less any gaps.
        boxes: With ``scores`` and regions, where each was highest, ``[moments, K, 4]``.
    """

    format: int = 2
    video: str
    duration: Seconds
    window: Seconds
    step: Seconds
    threshold: float = 0.0
    thresholds: dict[str, float] = {}  # noqa: RUF012  pydantic copies it.
    min_length: float = MIN_LENGTH
    segments: list[Event] = []  # noqa: RUF012
    period: float
    scores: dict[str, _Row]
    best_scores: Annotated[list[float], HIDDEN]
    seen: Annotated[float, HIDDEN] = 0.0
    boxes: Annotated[np.ndarray | None, HIDDEN] = None
    fps: Annotated[float | None, HIDDEN] = None

    def at(self, threshold: float | Mapping[str, float]) -> 'Timeline':
        """Return the timeline at another threshold, or that of some labels at one each."""
        if not self.scores:
            raise InputError('Another threshold needs the scores. Leave all_scores on.')
        each = (
            threshold if isinstance(threshold, Mapping) else dict.fromkeys(self.scores, threshold)
        )
        rule = Rule(list(each.values()), self.min_length, self.period)
        columns = list(map(list(self.scores).index, each)) if self.boxes is not None else None
        boxes = None if self.boxes is None else self.boxes[:, columns]
        runs = rule.runs(np.stack([self.scores[label] for label in each], axis=1), boxes)
        return self.with_runs(list(each), rule, runs)

    def with_runs(self, labels: Sequence[str], rule: Rule, runs: Iterable[Run]) -> 'Timeline':
        segments = [
            Event(
                label=labels[run.label],
                start=run.first * self.period,
                end=self.duration if run.stop == len(self.best_scores) else run.stop * self.period,
                score=run.score,
                box=run.box,
                video=self.video,
                fps=self.fps,
            )
            for run in sorted(runs, key=lambda run: (run.first, run.label))
        ]
        thresholds = dict(zip(labels, rule.thresholds.tolist(), strict=True))
        found = dict(threshold=min(thresholds.values()), thresholds=thresholds, segments=segments)
        return self.model_copy(update=found)

    def save(self, path: StrPath) -> None:
        """Write JSON, a table, WebVTT subtitles or a plot, as the suffix says."""
        from mmovar.tasks.timeline.files import write_timelines  # Matplotlib is slow to import.

        check_outputs([Path(path)], suffixes.TIMELINE)
        write_timelines([self], Path(path))


def find_timeline(
    judge: Judge, source: Source, all_scores: bool = True, progress: Progress = quietly
) -> Timeline:
    """Without ``all_scores``, only each moment's best is kept."""
    names, choice = judge.names, judge.tracker.moments
    if all_scores and len(names) * stated_duration(source.timed()) / judge.period > MAX_SCORES:
        raise InputError(
            f'These labels would have more than {MAX_SCORES:,} scores along this video. Give '
            'fewer labels, or a part of the video.'
        )
    best_scores, kept, boxes = list[float](), array('f'), array('f')
    duration, missing = 0.0, 0

    def windows() -> Iterator[tuple[Place, Tensor]]:
        nonlocal duration
        for place, scores in judge.tracker.windows(source.timed(), judge.score, progress):
            duration = place.end
            yield place, scores

    def moments() -> Iterator[Moment]:
        nonlocal missing
        for moment in judge.moments(windows()):
            missing += (gap := moment.number - len(best_scores))
            best_scores.extend([0.0] * gap + [float(moment.scores.max())])
            if all_scores:
                kept.extend([0.0] * gap * len(names) + moment.scores.tolist())
            if all_scores and moment.boxes is not None:
                boxes.extend(moment.boxes.ravel().tolist() * (gap + 1))
            yield moment

    runs = [run for run in judge.rule.follow(moments()) if run.has_ended]
    return Timeline(
        video=source.name,
        duration=duration,
        window=float(choice.length * choice.period),
        step=float(choice.hop * choice.period),
        min_length=judge.rule.min_length,
        period=judge.period,
        scores=dict(zip(names, np.asarray(kept).reshape(len(best_scores), -1).T, strict=False)),
        best_scores=best_scores,
        seen=duration - missing * judge.period,
        boxes=np.asarray(boxes).reshape(-1, len(names), 4) if boxes else None,
        fps=source.fps,
    ).with_runs(names, judge.rule, runs)


def find_timelines(
    judge: Judge, sources: Sequence[Source], all_scores: bool = True, progress: Progress = quietly
) -> Iterator[tuple[Source, Timeline | VideoError]]:
    """Yield each source with its timeline, or else with its error. A GPU takes several at once."""

    def find(source: Source, show: Progress) -> tuple[Source, Timeline | VideoError]:
        try:
            return source, find_timeline(judge, source, all_scores, show)
        except VideoError as error:
            return source, error

    return side_by_side(find, sources, progress, judge.tracker.model.lanes)


def calibrate(judge: Judge, sources: Sequence[Source], false_alarms: float) -> float:
    """Give the judge the threshold for so many alarms an hour in footage that shows no label."""
    checked_rate(false_alarms)
    empty = [find_timeline(judge, source) for source in sources]
    seconds = sum(timeline.seen for timeline in empty)
    threshold = allowed_thresholds(
        lambda at: sum(len(timeline.at(at).segments) for timeline in empty), false_alarms, seconds
    )[-1]
    warn_if_too_short(false_alarms, seconds)
    if threshold > _NEARLY_SURE:
        surest = max(empty, key=lambda timeline: max(timeline.best_scores))
        warnings.warn(
            f'the model is sure that it sees a label in {surest.video}, so little will pass. '
            'Name what that video shows with --background.',
            stacklevel=2,
        )
    judge.rule = Rule([threshold] * len(judge.names), judge.rule.min_length, judge.period)
    return threshold
