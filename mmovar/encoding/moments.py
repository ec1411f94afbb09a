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
    """Time in equal parts, each of which is seen through one frame.

    Attributes:
        period: The seconds of a moment.
        cuts: Whether to look for cuts. Without that, only a gap ends a shot.
        skips_stills: Whether a picture stays until one comes that differs from it.
        length: The moments in a window.
        hop: The moments from one window to the next.
        anchor: A second whose frame is taken, as are those whole periods from it. With the same,
            grids of halves, wholes and doubles share their frames.
    """

    period: Fraction
    cuts: bool = False
    skips_stills: bool = False
    length: int = 1
    hop: int = 1
    anchor: Fraction = Fraction(1, 2)

    def pictures(
        self, source: Source, short_side: int | None
    ) -> Iterator[tuple[Place, np.ndarray]]:
        """Yield each picture once, for all the moments in a row that show it."""
        held, shots, begun, cells = None, ShotCounter(), 0, np.empty(0)
        gaps, reached = 0, Fraction(0)
        for number, frame in enumerate(timed_frames(source)):
            _check_length(source, frame.end)
            if frame.time > reached:
                gaps += 1
                if held:
                    yield held[0]._replace(end=float(begun * self.period)), held[1]
                held, begun = None, self._moment_after(frame.time)
            shot, reached = gaps + (shots.shot_of(frame) if self.cuts else 0), frame.end
            first, begun = begun, max(self._moment_after(frame.end), begun)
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
        start = float(min(begun, frame.time // self.period) * self.period)
        place, picture = held or (Place((number,), start, shot=shot), frame.picture(short_side))
        yield place._replace(end=float(frame.end)), picture

    def _moment_after(self, time: Fraction) -> int:
        """Return the first moment whose frame isn't before a time."""
        return math.ceil((time - self.anchor % self.period) / self.period)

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
