"""The parts of a picture that a model is shown: zones, tiles, and what moves."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np

from mmovar.errors import InputError

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the upright picture's width and height."""
Zones = Sequence[str | Sequence[float]]
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
MOTION, MOST_REGIONS = 'motion', 32
_SMALLEST_ZONE = 0.02
# Of a tile's side. What stands on a border is then whole in one of the two.
_OVERLAP = 0.15


@dataclass(frozen=True)
class Regions:
    """Each region is shown as a picture of its own. By default there is one, the whole picture.

    Attributes:
        zones: Each is a box, or a polygon's corners ``x, y, x, y, …``. The rest is blacked out.
        zoom: ``'motion'`` adds a region that follows what moves, and ``'3x2'`` each zone's tiles.
    """

    zones: tuple[tuple[float, ...], ...] = ()
    zoom: str | None = None

    @classmethod
    def of(cls, zones: Zones | None = None, zoom: str | bool | None = None) -> 'Regions':
        """Read what a user gave, or a file stored."""
        zoom = MOTION if zoom is True else str(zoom).lower().replace('×', 'x') if zoom else None
        if zoom and not re.fullmatch(rf'{MOTION}|(?!1x1$)[1-6]x[1-6]', zoom):
            raise InputError(
                f'--zoom is {zoom!r}. Give {MOTION}, or tiles across and down, such as 3x2. Put '
                'videos before it.'
            )
        is_one = isinstance(zones, str) or all(np.isreal(it) is True for it in zones or ())
        given: Any = [zones] if zones and is_one else zones or ()
        regions = cls(tuple(map(_zone, given)), zoom)
        if regions.count > MOST_REGIONS:
            raise InputError(
                f'These zones and tiles are {regions.count} regions. Keep {MOST_REGIONS}.'
            )
        return regions

    def __bool__(self) -> bool:
        return bool(self.zones or self.zoom)

    def __str__(self) -> str:
        flags = [f'--zone {",".join(f"{share:g}" for share in zone)}' for zone in self.zones]
        return ' '.join(flags + [f'--zoom {self.zoom}'] * bool(self.zoom)) or 'the whole picture'

    def to_dict(self) -> dict[str, Any] | None:
        return asdict(self) if self else None

    @property
    def count(self) -> int:
        return len(self.boxes())

    def boxes(self, moving: Box | None = None) -> list[Box]:
        """Until something has moved, its region repeats the first, which costs no encoding."""
        boxes = list(map(_bounds, self.zones)) or [WHOLE]
        if self.zoom == MOTION:
            return [*boxes, moving or boxes[0]]
        across, down = map(int, (self.zoom or '0x0').split('x'))
        return boxes + [
            (left, top, right, bottom)
            for box in boxes
            for (top, bottom), (left, right) in product(
                _parts(*box[1::2], down), _parts(*box[::2], across)
            )
        ]

    def masked(self, picture: np.ndarray) -> np.ndarray:
        if not self.zones:
            return picture
        mask = np.zeros(picture.shape[:2], np.uint8)
        for zone in self.zones:
            corners = np.take(zone, [0, 1, 2, 1, 2, 3, 0, 3]) if len(zone) == 4 else np.array(zone)
            cv2.fillPoly(mask, [np.int32(np.rint(corners.reshape(-1, 2) * mask.shape[::-1]))], 1)  # type: ignore
        return cv2.copyTo(picture, mask)

    def crops(self, masked: np.ndarray, moving: Box | None, side: int | None) -> list[np.ndarray]:
        """Cut the regions from a picture of full size, and scale each to a short ``side``."""
        crops = []
        for box in self.boxes(moving):
            left, top, right, bottom = np.multiply(box, masked.shape[1::-1] * 2).round(3)
            crop = masked[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
            scale = (side or min(masked.shape[:2])) / min(crop.shape[:2])
            how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            crops.append(cv2.resize(crop, None, fx=scale, fy=scale, interpolation=how))
        return crops


def _zone(given: str | Sequence[float]) -> tuple[float, ...]:
    try:
        zone = tuple(map(float, given.split(',') if isinstance(given, str) else np.ravel(given)))
    except ValueError:
        zone = ()
    if len(zone) < 4 or len(zone) % 2 or not all(0 <= share <= 1 for share in zone):
        raise InputError(
            f'The zone is {given!r}. Give LEFT,TOP,RIGHT,BOTTOM or the corners X,Y,X,Y,X,Y… as '
            'shares of the picture from 0 to 1, such as 0.5,0,1,1 for the right half.'
        )
    left, top, right, bottom = _bounds(zone)
    if min(right - left, bottom - top) < _SMALLEST_ZONE:
        raise InputError(
            f'The zone {given!r} is under {_SMALLEST_ZONE} wide or high. A box is '
            'LEFT,TOP,RIGHT,BOTTOM, and not a width and a height.'
        )
    return zone


def _bounds(zone: tuple[float, ...]) -> Box:
    if len(zone) == 4:
        return zone
    return min(zone[::2]), min(zone[1::2]), max(zone[::2]), max(zone[1::2])


def _parts(start: float, end: float, count: int) -> list[tuple[float, float]]:
    size = (end - start) / (count - (count - 1) * _OVERLAP)
    return [(first, first + size) for first in np.linspace(start, end - size, count).tolist()]
