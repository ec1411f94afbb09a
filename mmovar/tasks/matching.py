"""Compare alarms with true events: which were found, how late, and at what cost."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmovar.errors import InputError
from mmovar.tasks import intervals
from mmovar.tasks.intervals import Estimate
from mmovar.tasks.recordings import Recording
from mmovar.tasks.results import Event, Result
from mmovar.tasks.timeline.false_alarms import poisson_bounds
from mmovar.tasks.timeline.finding import Timeline

EARLY, LATE = 0.5, 3.0
"""The seconds by which an alarm may precede an event's start, and follow even a shorter one's."""
OVERLAPS = (0.1, 0.2, 0.3, 0.4, 0.5)
_ROUNDING = 1e-6

Watched = Sequence[tuple[Recording, Timeline]]


class Matches(NamedTuple):
    """Each true event with its first alarm's delay, or None, and the alarms that found nothing."""

    delays: list[tuple[Event, float | None]]
    false: list[Event]

    @property
    def found(self) -> int:
        return sum(delay is not None for _, delay in self.delays)


class LabelResult(Result):
    """How well one label's events are found. Each estimate has a 95% interval.

    Attributes:
        delay: The median seconds from an event's start to its alarm's.
        average_precision: The mean over temporal IoUs of 0.1 to 0.5, as in THUMOS'14.
    """

    name: str
    threshold: float
    events: int
    found: int
    share_found: Estimate
    false_alarms: int
    false_alarms_an_hour: Estimate
    delay: Estimate | None
    average_precision: Estimate

    def cells(self) -> dict[str, str]:
        """Return it as a row of a table, by the columns' titles."""
        return {
            'Label': self.name,
            'Threshold': f'{self.threshold:g}',
            'Found': f'{self.found} of {self.events}',
            'In percent': str(self.share_found),
            'False alarms': str(self.false_alarms),
            'An hour': self.false_alarms_an_hour.plain,
            'Delay, s': self.delay.plain if self.delay else '-',
            'Temporal AP': str(self.average_precision),
        }


def check_within(within: float | None) -> None:
    if within is not None and not within > 0:
        raise InputError(f'--within is {within}. Give seconds above 0.')


def match(watched: Watched, label: str, within: float | None = None) -> Matches:
    """An alarm goes by its start, so one that is always on finds nothing.

    It finds the earliest event that has none yet. A further one within an event is not false.
    """
    matches = Matches([], [])
    for recording, timeline in watched:
        events = _of(recording.events, label)
        starts, ends = np.array([(it.start, it.end) for it in events]).reshape(-1, 2).T
        latest = np.maximum(ends, starts + LATE) if within is None else starts + within
        delays: list[float | None] = [None] * len(events)
        for alarm in _of(timeline.segments, label):
            is_near = (starts - EARLY - _ROUNDING <= alarm.start) & (
                alarm.start <= latest + _ROUNDING
            )
            if not is_near.any():
                matches.false.append(alarm)
            elif waiting := [row for row in np.flatnonzero(is_near) if delays[row] is None]:
                delays[waiting[0]] = alarm.start - starts[waiting[0]]
        matches.delays.extend(zip(events, delays, strict=True))
    return matches


def measure(watched: Watched, label: str, within: float | None = None) -> LabelResult:
    """Estimate the figures of a label that has events, by resampling the groups."""
    matches, recordings = match(watched, label, within), {it.source.name: it for it, _ in watched}
    hours: dict[Hashable, float] = defaultdict(float)
    for recording, timeline in watched:
        for start, end in pairwise([0, *recording.cuts, timeline.duration]):
            hours[recording.group_at(start)] += (
                (end - start) * timeline.seen / timeline.duration / 3600
            )
    numbers, spans = {group: n for n, group in enumerate(hours)}, np.array(list(hours.values()))

    def groups_of(events: Sequence[Event]) -> np.ndarray:
        return np.array([numbers[recordings[it.video].group_at(it.start)] for it in events], int)

    events, delays = zip(*matches.delays, strict=True)
    alarms = [alarm for _, timeline in watched for alarm in _of(timeline.segments, label)]
    alarms.sort(key=lambda alarm: -alarm.score)
    true, false, raised = map(groups_of, (events, matches.false, alarms))
    is_found, lags = np.array([it is not None for it in delays]), np.array(delays, float)
    hits = np.array([list(_hits(alarms, events, overlap)) for overlap in OVERLAPS], bool)

    def median_delay(weights: np.ndarray) -> float:
        drawn = lags[is_found].repeat(weights[true[is_found]].astype(int))
        return float(np.median(drawn)) if len(drawn) else np.nan

    def precision(weights: np.ndarray) -> float:
        total = weights[true].sum()
        return _average_precision(hits, weights[raised]) / total if total else np.nan

    rate = intervals.bootstrap(lambda it: it[false].sum() / (it @ spans), len(spans), None)
    exact = (bound / spans.sum() for bound in poisson_bounds(len(false)))
    return LabelResult(
        name=label,
        threshold=watched[0][1].thresholds[label],
        events=len(events),
        found=matches.found,
        share_found=intervals.accuracy(is_found, true),
        false_alarms=len(false),
        false_alarms_an_hour=intervals.no_narrower(rate, *exact),
        delay=intervals.bootstrap(median_delay, len(spans), None) if matches.found else None,
        average_precision=intervals.bootstrap(precision, len(spans), None),
    )


def _of(events: Sequence[Event], label: str) -> list[Event]:
    return [event for event in events if event.label == label]


def _hits(alarms: Sequence[Event], events: Sequence[Event], least: float) -> Iterator[bool]:
    """Let each alarm in turn take the free event that it overlaps most."""
    free = defaultdict(list)
    for event in events:
        free[event.video].append(event)
    for alarm in alarms:
        overlaps = [
            (min(alarm.end, it.end) - max(alarm.start, it.start))
            / (max(alarm.end, it.end) - min(alarm.start, it.start))
            for it in free[alarm.video]
        ]
        if is_hit := max(overlaps, default=0) >= least:
            del free[alarm.video][np.argmax(overlaps)]
        yield is_hit


def _average_precision(hits: np.ndarray, weights: np.ndarray) -> float:
    """Sum the interpolated precision at the hits ``[overlaps, alarms]``, and average the rows."""
    precision = (hits * weights).cumsum(axis=1) / np.maximum(weights.cumsum(), 1)
    best_later = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return float((best_later * hits * weights).sum(axis=1).mean())
