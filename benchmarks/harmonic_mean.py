"""The harmonic mean of the base and the novel accuracy, with intervals that resample groups."""

import numpy as np

from mmovar.tasks.intervals import Estimate, bootstrap


def harmonic_mean(correct: np.ndarray, is_base: np.ndarray, groups: np.ndarray) -> Estimate:
    return bootstrap(lambda weights: _mean(correct, is_base, weights), len(correct), groups)


def gain_in_harmonic_mean(
    before: np.ndarray, after: np.ndarray, is_base: np.ndarray, groups: np.ndarray
) -> Estimate:
    """Compare two models on the same videos."""

    def gain(weights: np.ndarray) -> float:
        return _mean(after, is_base, weights) - _mean(before, is_base, weights)

    return bootstrap(gain, len(before), groups)


def _mean(correct: np.ndarray, is_base: np.ndarray, weights: np.ndarray) -> float:
    base, novel = (np.average(correct[on], weights=weights[on]) for on in (is_base, ~is_base))
    return 2 * base * novel / (base + novel)
