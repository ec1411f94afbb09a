"""Find the largest thing that moves before a fixed camera."""

from collections.abc import Iterable

import cv2
import numpy as np

from mmovar.encoding.regions import Box

_CELLS_ON_SHORT_SIDE, _LEAST_CHANGE, _FEWEST_CELLS = 90, 12, 3
# Changed cells this near each other are one thing, as an arm and a leg are.
_REACH = 9
# A box's side, as a multiple of what moves and as a share of the picture's short side.
MARGIN, SMALLEST = 1.3, 0.3
_LARGEST_AREA = 0.5
# What is in the box keeps it, until something else moves this many times as much.
_LOYALTY = 3
RECIPE = f'{_CELLS_ON_SHORT_SIDE} {_LEAST_CHANGE} {_REACH} {MARGIN} {SMALLEST} {_LOYALTY}'
"""What stored features of the box depend on."""


class Follower:
    """Keeps a square around what moves, and leaves it there when that stops.

    Attributes:
        box: None until something moves, and while that fills much of the picture.
        jumps: How often the box has gone to something else.
    """

    def __init__(self) -> None:
        self.box: Box | None = None
        self.jumps = 0
        self._last: np.ndarray | None = None

    def follow(self, pictures: Iterable[np.ndarray]) -> Box | None:
        """Take the next pictures, and return one box for them all."""
        changes = []
        for picture in pictures:
            scale = min(_CELLS_ON_SHORT_SIDE / min(picture.shape[:2]), 1)
            cells = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            if self._last is not None:
                changes.append(cv2.absdiff(cells, self._last).max(axis=2) >= _LEAST_CHANGE)
            self._last = cells
        if changes:
            self._move(np.any(changes, axis=0))
        return self.box

    def _move(self, changed: np.ndarray) -> None:
        size = np.array(changed.shape[::-1])
        _, things = cv2.connectedComponents(
            cv2.dilate(changed.astype(np.uint8), np.ones((_REACH, _REACH), np.uint8))
        )
        points, owners = np.argwhere(changed)[:, ::-1] + 0.5, things[changed]
        low, high = np.reshape(self.box or (0, 0, 0, 0), (2, 2)) * size
        inside = ((low <= points) & (points <= high)).all(axis=1)
        weights = np.bincount(owners, np.where(inside, _LOYALTY, 1), minlength=1)
        if (chosen := owners == weights.argmax()).sum() < _FEWEST_CELLS:
            return
        first, last = points[chosen].min(axis=0), points[chosen].max(axis=0)
        sides = np.minimum(max(MARGIN * (last - first + 1).max(), SMALLEST * size.min()), size)
        # A box that moved with every gesture would look like change.
        if inside[chosen].all() and (high - low).max() < 2 * sides.max():
            return
        corner = np.clip((first + last - sides) / 2, 0, size - sides)
        left, top, right, bottom = (np.array([corner, corner + sides]) / size).ravel().tolist()
        box = (left, top, right, bottom) if sides.prod() <= _LARGEST_AREA * size.prod() else None
        self.jumps += bool(box) and not inside[chosen].any()
        self.box = box
