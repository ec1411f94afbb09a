"""Encode a clip's frames one by one, until more of them would hardly change the best label."""

import math
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np

Logits = TypeVar('Logits')
LEAD = 1.75
"""The lead in logits that is enough after one frame. See benchmarks/early_exit.py."""
# However close the call, it ends at half of the frames, or at this many. More only toss it again.
_ENOUGH_FRAMES = 4


@cache
def order_of(num_frames: int) -> tuple[int, ...]:
    """Start at one quarter and three quarters of a clip, and keep halving the gaps."""
    places, gap = [0.25], 0.5
    while len(places) < 2 * num_frames:
        places += [(place + gap) % 1 for place in places]
        gap /= 2
    return tuple(dict.fromkeys(int(place * num_frames) for place in places))


def nearest_seen(num_frames: int, count: int) -> list[int]:
    """Return for each frame the nearest of the first ``count`` in that order."""
    seen = order_of(num_frames)[:count]
    return [min(seen, key=lambda each: abs(each - time)) for time in range(num_frames)]


def until_sure(
    logits_from: Callable[[int], Logits], total: int, fewest: int, lead: float = LEAD
) -> tuple[int, Logits]:
    """Return the frames taken and the logits, once the best of several labels leads by enough."""
    most = min(max(total // 2, _ENOUGH_FRAMES), total)
    for count in range(min(fewest, most), most + 1):
        second, best = np.sort(np.asarray(logits := logits_from(count)).mean(axis=0))[-2:]
        # This is how the error of a sample's mean shrinks, drawn without replacement.
        if count < most and best - second > lead * math.sqrt((total / count - 1) / (total - 1)):
            break
    return count, logits
