"""Encode a clip's frames one by one, until more of them would hardly change the best label."""

import math
from functools import cache

from torch import Tensor

from mmovar.encoding.clips import Clip
from mmovar.models import TextFeatures, VideoFeatures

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


def from_fewest(clip: Clip, count: int) -> VideoFeatures:
    """Encode the first frames in that order. Each other takes the features of the nearest."""
    seen, times = order_of(clip.length)[:count], range(clip.length)
    return clip.features([min(seen, key=lambda each: abs(each - time)) for time in times])


def exit_early(
    clip: Clip, text: TextFeatures, fewest: int, lead: float = LEAD
) -> tuple[int, Tensor]:
    """Return the frames taken and the logits, once the best of several labels leads by enough."""
    total = clip.length
    most = min(max(total // 2, _ENOUGH_FRAMES), total)
    for count in range(min(fewest, most), most + 1):
        logits = clip.encoder.recognizer.score(from_fewest(clip, count), text)
        # This is how the error of a sample's mean shrinks, drawn without replacement.
        if count < most and _lead(logits) > lead * math.sqrt((total / count - 1) / (total - 1)):
            break
    return count, logits


def _lead(logits: Tensor) -> float:
    best, second = logits.mean(dim=0).topk(2).values
    return float(best - second)
