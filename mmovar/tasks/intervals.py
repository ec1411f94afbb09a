"""95% intervals that allow for clips of one source being alike, by resampling whole groups."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest, sem, t

Groups = Sequence[Hashable] | np.ndarray | None
"""Each video's group. Without groups, each video is its own."""

_RESAMPLES = 2000
# With fewer, resampling has too little to draw from.
_ENOUGH_GROUPS = 20


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, as shares of 1. As text, they are percentages."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f'{100 * self.value:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})'

    @property
    def plain(self) -> str:
        """As text, where it is no share."""
        return f'{self.value:,.1f} ({self.low:,.1f} to {self.high:,.1f})'


def bootstrap(statistic: Callable[[np.ndarray], float], videos: int, groups: Groups) -> Estimate:
    """Estimate ``statistic(weights)``, where a video's weight is how often its group was drawn.

    The draws are seeded. Those for which the statistic is NaN are left out.
    """
    members = _numbered(videos, groups)
    random, size = np.random.default_rng(0), members.max() + 1
    draws = [
        statistic(np.bincount(random.integers(size, size=size), minlength=size)[members])
        for _ in range(_RESAMPLES)
    ]
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return Estimate(float(statistic(np.ones(videos))), float(low), float(high))


def accuracy(correct: ArrayLike, groups: Groups = None) -> Estimate:
    """Estimate the share of the videos that are ``correct [N]``, which may be means over seeds."""
    hits = np.asarray(correct, float)
    resampled = bootstrap(lambda weights: np.average(hits, weights=weights), len(hits), groups)
    return _no_narrower_than_wilson(resampled, len(hits), groups)


def mean_class_accuracy(correct: ArrayLike, labels: ArrayLike, groups: Groups = None) -> Estimate:
    """Estimate the mean of the accuracies of the classes that have videos."""
    hits = np.asarray(correct, float)
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)

    def mean(weights: np.ndarray) -> float:
        right, total = np.bincount(classes, weights * hits), np.bincount(classes, weights)
        return float(np.mean(right[total > 0] / total[total > 0]))

    # Small classes weigh more, so the videos are worth fewer equal ones (Kish, 1965).
    worth = round(len(sizes) ** 2 / np.sum(1 / sizes))
    return _no_narrower_than_wilson(bootstrap(mean, len(hits), groups), worth, groups)


def gain(before: ArrayLike, after: ArrayLike, groups: Groups = None) -> Estimate:
    """Estimate how much more often ``after [N]`` is correct than ``before``, on the same videos."""
    change = np.asarray(after, float) - np.asarray(before, float)
    found = bootstrap(lambda weights: np.average(change, weights=weights), len(change), groups)
    members = _numbered(len(change), groups)
    if members.max() + 1 >= _ENOUGH_GROUPS and found.low < found.high:
        return found
    # A group that is won and one that is lost stand for what has not been seen.
    means = np.append(np.bincount(members, change) / np.bincount(members), [1, -1])
    low, high = np.clip(t.interval(0.95, len(means) - 1, means.mean(), sem(means)), -1, 1)
    return no_narrower(found, low, high)


def _numbered(videos: int, groups: Groups) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    named = range(videos) if groups is None else groups
    return np.array([numbers.setdefault(group, len(numbers)) for group in named])


def _no_narrower_than_wilson(estimate: Estimate, trials: int, groups: Groups) -> Estimate:
    """Resampling alone would call five right answers out of five a certainty.

    Where it can't show how alike a group's videos are, each group counts as one trial.
    """
    count = trials if groups is None else len(set(groups))
    if count < _ENOUGH_GROUPS or estimate.low == estimate.high:
        trials = min(trials, count)
    wilson = binomtest(round(estimate.value * trials), trials).proportion_ci(method='wilson')
    return no_narrower(estimate, wilson.low, wilson.high)


def no_narrower(estimate: Estimate, low: float, high: float) -> Estimate:
    return Estimate(estimate.value, float(min(estimate.low, low)), float(max(estimate.high, high)))
