"""Tell where a video cuts to another shot, and whether a picture shows anything new."""

import math
from collections import deque

import cv2
import numpy as np

from mmovar.encoding.regions import Regions
from mmovar.video.reading import Frame

_THUMBNAIL_SIDE = 16
# At a cut, pixels change by this many of 255 levels, and this many times more than just before.
_LEAST_CUT, _LEAST_JUMP = 20, 2.5
_RECENT_FRAMES = 3
# Averaging a cell divides a sensor's noise by its side, and leaves a figure of that size whole.
_CELLS_ON_SHORT_SIDE = 32
_LEAST_CHANGE = 12
RECIPE = f'{_LEAST_CUT} {_LEAST_JUMP} {_CELLS_ON_SHORT_SIDE} {_LEAST_CHANGE} with gaps, skimmed'
"""What a stored choice of frames depends on."""


class ShotCounter:
    """A camera that moves changes every frame much, and a cut only one."""

    def __init__(self) -> None:
        self._shot = 0
        self._last: np.ndarray | None = None
        self._changes: deque[float] = deque(maxlen=_RECENT_FRAMES)

    def shot_of(self, frame: Frame, regions: Regions) -> int:
        thumbnail = regions.masked(frame.glimpse(_THUMBNAIL_SIDE)).astype(np.int16)
        if self._last is not None:
            change = float(np.abs(thumbnail - self._last).mean())
            usual = max(self._changes, default=math.inf)
            self._shot += change > max(_LEAST_CUT, _LEAST_JUMP * usual)
            self._changes.append(change)
        self._last = thumbnail
        return self._shot


def cells_of(picture: np.ndarray) -> np.ndarray:
    """Average a picture ``[H, W, 3]`` over small squares."""
    scale = min(_CELLS_ON_SHORT_SIDE / min(picture.shape[:2]), 1)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def hardly_differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two pictures' cells. One that has changed is enough, however still the rest."""
    return bool(cv2.absdiff(first, second).max() < _LEAST_CHANGE)
