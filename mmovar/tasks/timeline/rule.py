"""The one rule that turns scores into events, as they come."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mmovar.encoding.regions import Box
from mmovar.errors import InputError

MIN_LENGTH = 0.5
HYSTERESIS = math.log(9)
"""An event lasts until its odds are a ninth of the threshold's: from 0.9, that is 0.5."""


class Moment(NamedTuple):
    """Its number from 0, each label's score ``[K]``, and with regions, their boxes ``[K, 4]``."""

    number: int
    scores: np.ndarray
    boxes: np.ndarray | None = None


@dataclass
class Run:
    """The moments from ``first`` up to ``stop`` show a label. The ``box`` is that of their best."""

    first: int
    label: int
    stop: int
    total: float = 0.0
    best: float = -1.0
    box: Box | None = None
    has_ended: bool = False

    @property
    def score(self) -> float:
        return self.total / (self.stop - self.first)

    def add(self, moment: Moment) -> None:
        score = float(moment.scores[self.label])
        self.stop, self.total = moment.number + 1, self.total + score
        if score > self.best and moment.boxes is not None:
            left, top, right, bottom = moment.boxes[self.label].astype(float).round(4).tolist()
            self.best, self.box = score, (left, top, right, bottom)


class Rule:
    """An event starts above its label's threshold, and counts once it has ``min_length`` seconds.

    Attributes:
        floors: The score at which each label's event ends.
    """

    def __init__(self, thresholds: Sequence[float], min_length: float, period: float) -> None:
        if wrong := [each for each in thresholds if not 0 <= each <= 1]:
            raise InputError(f'The threshold is {wrong[0]}. Give a probability from 0 to 1.')
        if not 0 <= min_length < math.inf:
            raise InputError(f'The minimum length is {min_length}. Give seconds, from 0.')
        self.thresholds, self.min_length = np.array(thresholds, float), min_length
        self.floors = expit(logit(self.thresholds) - HYSTERESIS)
        self._fewest = max(math.ceil(round(min_length / period, 6)), 1)

    def follow(self, moments: Iterable[Moment]) -> Iterator[Run]:
        """Yield each event when it counts, and again at its end. A missing moment ends it."""
        running: dict[int, Run] = {}
        for moment in chain(moments, [Moment(-1, np.zeros(len(self.floors)))]):
            for label, run in list(running.items()):
                if run.stop != moment.number or moment.scores[label] <= self.floors[label]:
                    del running[label]
                    if run.stop - run.first >= self._fewest:
                        yield replace(run, has_ended=True)
            for label in np.flatnonzero(moment.scores > self.thresholds).tolist():
                running.setdefault(label, Run(moment.number, label, moment.number))
            for run in running.values():
                run.add(moment)
                if run.stop - run.first == self._fewest:
                    yield replace(run)

    def runs(self, scores: np.ndarray, boxes: np.ndarray | None = None) -> list[Run]:
        """Return the events in scores ``[moments, K]``."""
        numbers = np.flatnonzero((scores > self.floors).any(axis=1)).tolist()
        moments = (Moment(n, scores[n], None if boxes is None else boxes[n]) for n in numbers)
        return [run for run in self.follow(moments) if run.has_ended]
