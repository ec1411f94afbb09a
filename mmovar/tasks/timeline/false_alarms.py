"""Choose a threshold for a rate of false alarms, and say how well that rate is known."""

import math
import warnings
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import expit, gammaincinv

from mmovar.errors import InputError

AN_HOUR = 1.0
# Below 0.5, a label is less likely than not.
_CANDIDATES = expit(np.linspace(12, 0, 61)).round(6).tolist()
# With none seen in three times their expected spacing, a rate is below that at 95%.
_SPACINGS = 3


def checked_rate(rate: float) -> float:
    if not 0 < rate < math.inf:
        raise InputError(f'--false-alarms is {rate:g}. Give a number an hour above 0, such as 0.5.')
    return rate


def allowed_thresholds(
    count_at: Callable[[float], int], rate: float, seconds: float
) -> list[float]:
    """Return those that keep to the rate, from the highest down to the first that doesn't.

    Still lower ones may seem to, since their alarms run into one.
    """
    allowed = []
    for threshold in _CANDIDATES:
        if count_at(threshold) > rate * seconds / 3600:
            break
        allowed.append(threshold)
    return allowed or [1.0]


def poisson_bounds(count: float) -> Iterable[float]:
    """Return the exact 95% interval of a count's mean (Garwood, 1936)."""
    return gammaincinv(count, 0.025) if count else 0.0, gammaincinv(count + 1, 0.975)


def warn_if_too_short(rate: float, seconds: float) -> bool:
    """Return whether the footage can show so low a rate."""
    if not (is_enough := seconds >= (needed := 3600 * _SPACINGS / rate)):
        warnings.warn(
            f'{seconds / 60:,.1f} minutes of footage are too little to know a rate of {rate:g} '
            f'false alarm(s) an hour. That takes {needed / 60:,.0f} minutes. Even with none in '
            f'these, there may be {3600 * _SPACINGS / seconds:,.1f} an hour.',
            stacklevel=2,
        )
    return is_enough
