"""Find where a video cuts to another shot."""

import math
from collections import deque

import numpy as np

from mmovar.video.reading import Frame

_THUMBNAIL_SIDE = 16
# At a cut, pixels change by this many of 255 levels, and this many times more than just before.
_LEAST_CHANGE, _LEAST_JUMP = 20, 2.5
_RECENT_FRAMES = 3


class ShotCounter:
    """A camera that moves changes every frame much, and a cut only one."""

    def __init__(self) -> None:
        self._shot = 0
        self._last: np.ndarray | None = None
        self._changes: deque[float] = deque(maxlen=_RECENT_FRAMES)

    def shot_of(self, frame: Frame) -> int:
        thumbnail = frame.picture(_THUMBNAIL_SIDE).astype(np.int16)
        if self._last is not None:
            change = float(np.abs(thumbnail - self._last).mean())
            usual = max(self._changes, default=math.inf)
            self._shot += change > max(_LEAST_CHANGE, _LEAST_JUMP * usual)
            self._changes.append(change)
        self._last = thumbnail
        return self._shot
