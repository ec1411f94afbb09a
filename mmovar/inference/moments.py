"""Cut a video's time into equal moments, and see each through the frame at its middle."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mmovar.inference.fast.stillness import cells_of, hardly_differ
from mmovar.inference.shots import ShotCounter
from mmovar.video import VideoError, probe
from mmovar.video.files import StrPath
from mmovar.video.reading import timed_frames

MAX_HOURS = 24
# After this many seconds a picture is renewed, so that progress shows in a still video too.
_LONGEST_STILL = 120


class Sight(NamedTuple):
    """A picture, how many moments in a row show it, and how many cuts came before it."""

    picture: np.ndarray
    moments: int
    shot: int


class Moments:
    """A video's sights in order.

    Args:
        path: A video, a folder of frames or a segment.
        period: The seconds of a moment.
        short_side: What to scale pictures to.
        cuts: Whether to look for cuts. Without that, the video is one shot.
        skip_stills: Whether a picture stays until one comes that differs from it.

    Attributes:
        duration: The seconds decoded so far.
    """

    def __init__(
        self,
        path: StrPath,
        period: Fraction,
        short_side: int | None,
        cuts: bool = False,
        skip_stills: bool = False,
    ) -> None:
        self.path, self.period, self.cuts, self._skip_stills = path, period, cuts, skip_stills
        self._short_side = short_side
        self.duration = 0.0

    def __iter__(self) -> Iterator[Sight]:
        return self._changes() if self._skip_stills else self._sights()

    def _changes(self) -> Iterator[Sight]:
        """Compare with the last picture that was kept, so that a slow change adds up."""
        sights = ((sight, cells_of(sight.picture)) for sight in self._sights())
        held, held_cells = next(sights)
        for sight, cells in sights:
            is_recent = held.moments * self.period < _LONGEST_STILL
            if is_recent and sight.shot == held.shot and hardly_differ(held_cells, cells):
                held = held._replace(moments=held.moments + sight.moments)
            else:
                yield held
                held, held_cells = sight, cells
        yield held

    def _sights(self) -> Iterator[Sight]:
        stated_duration(self.path)
        seen, shots = 0, ShotCounter()
        for frame in timed_frames(self.path):
            _check_length(self.path, frame.end)
            self.duration = float(frame.end)
            shot = shots.shot_of(frame) if self.cuts else 0
            begun = math.ceil(frame.end / self.period - Fraction(1, 2))
            if begun > seen:
                yield Sight(frame.picture(self._short_side), begun - seen, shot)
                seen = begun
        if not seen:  # Even the shortest video has one moment.
            yield Sight(frame.picture(self._short_side), 1, 0)


def stated_duration(path: StrPath) -> float:
    """Return the seconds in a video's header, or 0. Refuse a bad or too long video."""
    seconds = probe(path).duration or 0
    _check_length(path, seconds)
    return seconds


def _check_length(path: StrPath, seconds: float | Fraction) -> None:
    if seconds > 3600 * MAX_HOURS:
        raise VideoError(path, f'it is longer than {MAX_HOURS} hours. Cut it in parts.')
