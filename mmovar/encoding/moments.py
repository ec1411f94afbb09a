"""Choose frames along a source's time, as it is decoded and in flat memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import TypeVar

import numpy as np

from mmovar.encoding.changes import ShotCounter, cells_of, hardly_differ
from mmovar.encoding.track import Place
from mmovar.video import VideoError, probe
from mmovar.video.reading import timed_frames
from mmovar.video.sampling import sample_indices
from mmovar.video.source import Source

MAX_HOURS = 24
# After this many seconds a picture is renewed, so that progress shows in a still video too.
_LONGEST_STILL = 120

_Item = TypeVar('_Item')


@dataclass(frozen=True)
class Moments:
    """Time in equal parts, each of which is seen through the frame at its middle.

    Attributes:
        period: The seconds of a moment.
        cuts: Whether to look for cuts. Without that, a video is one shot.
        skips_stills: Whether a picture stays until one comes that differs from it.
        length: The moments in a window.
        hop: The moments from one window to the next.
    """

    period: Fraction
    cuts: bool = False
    skips_stills: bool = False
    length: int = 1
    hop: int = 1

    def pictures(
        self, source: Source, short_side: int | None
    ) -> Iterator[tuple[Place, np.ndarray]]:
        """Yield each picture once, for all the moments in a row that show it."""
        held, shots, begun, cells = None, ShotCounter(), 0, np.empty(0)
        for number, frame in enumerate(timed_frames(source)):
            _check_length(source, frame.end)
            shot = shots.shot_of(frame) if self.cuts else 0
            first, begun = begun, max(math.ceil(frame.end / self.period - Fraction(1, 2)), begun)
            if begun == first:
                continue
            picture, start = frame.picture(short_side), float(first * self.period)
            own = cells_of(picture) if self.skips_stills else cells
            if held:
                # The picture that is held is the measure, so that a slow change adds up.
                place = held[0]._replace(end=start)
                is_recent = place.moments * self.period < _LONGEST_STILL and shot == place.shot
                if self.skips_stills and is_recent and hardly_differ(cells, own):
                    held = place._replace(moments=place.moments + begun - first), held[1]
                    continue
                yield place, held[1]
            held, cells = (Place((number,), start, start, shot, begun - first), picture), own
        # Even the shortest video has one moment.
        place, picture = held or (Place((number,)), frame.picture(short_side))
        yield place._replace(end=float(frame.end)), picture

    def windows(self, shown: Iterable[tuple[Place, _Item]]) -> Iterator[tuple[Place, list[_Item]]]:
        """Yield each window with its moments' items. None spans a cut.

        A shot's last window ends with it, and a shot that is shorter than a window is stretched.
        """
        for _, shot in groupby(shown, key=lambda pair: pair[0].shot):
            recent: deque[tuple[Place, _Item]] = deque(maxlen=self.length)
            for count, moment in enumerate(self._each_moment(shot), start=1):
                recent.append(moment)
                if is_due := count >= self.length and (count - self.length) % self.hop == 0:
                    yield self._window(list(recent))
            if not is_due:
                yield self._window(list(recent))

    def _each_moment(self, shown: Iterable[tuple[Place, _Item]]) -> Iterator[tuple[Place, _Item]]:
        for place, item in shown:
            starts = [place.start + n * float(self.period) for n in range(place.moments)]
            for start, end in zip(starts, [*starts[1:], place.end], strict=True):
                yield place._replace(start=start, end=end, moments=1), item

    def _window(self, moments: list[tuple[Place, _Item]]) -> tuple[Place, list[_Item]]:
        chosen = [moments[index] for index in sample_indices(len(moments), self.length)[0]]
        frames = tuple(place.frames[0] for place, _ in chosen)
        whole = moments[0][0]._replace(frames=frames, end=moments[-1][0].end, moments=len(moments))
        return whole, [item for _, item in chosen]


def stated_duration(source: Source) -> float:
    """Return the seconds in a video's header, or 0. Refuse a bad or too long video."""
    seconds = probe(source).duration or 0
    _check_length(source, seconds)
    return seconds


def _check_length(source: Source, seconds: float | Fraction) -> None:
    if seconds > 3600 * MAX_HOURS:
        raise VideoError(source, f'it is longer than {MAX_HOURS} hours. Cut it in parts.')
