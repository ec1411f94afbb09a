"""Choose frames along a source's time, as it is decoded and in flat memory."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import TypeVar

import numpy as np

from mmovar.encoding.changes import ShotCounter, cells_of, hardly_differ
from mmovar.encoding.motion import Follower
from mmovar.encoding.regions import MOTION, Regions
from mmovar.encoding.track import Place
from mmovar.video import VideoError, probe
from mmovar.video.reading import Alike, Frame, timed_frames
from mmovar.video.sampling import sample_indices
from mmovar.video.source import Source

MAX_HOURS = 24
# After this many seconds a picture is renewed, so that progress shows in a still video too.
_LONGEST_STILL = 120
_COMPARED_SIDE = 128

_Item = TypeVar('_Item')
Shown = tuple[Place, list[np.ndarray]]
"""A frame's place, and a picture of each of its regions."""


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
        waits: Whether a shot's first window waits until it is full, or the shot ends.
        regions: When the one that follows motion goes to something else, a shot ends.
    """

    period: Fraction
    cuts: bool = False
    skips_stills: bool = False
    length: int = 1
    hop: int = 1
    anchor: Fraction = Fraction(1, 2)
    waits: bool = False
    regions: Regions = Regions()  # noqa: RUF009  It is frozen.

    def pictures(
        self, source: Source, short_side: int | None, threads: int = 1
    ) -> Generator[Shown, None, None]:
        """Yield each picture once, for all the moments in a row that show it."""
        last: Frame

        def frames() -> Iterator[Frame]:
            nonlocal last
            for last in timed_frames(source, self._key_frames_test(), threads):
                _check_length(source, last.end)
                yield last

        held = None
        for place, crops in self.shown(frames(), short_side):
            if held and held[0].frames == place.frames:
                place = place._replace(start=held[0].start, moments=held[0].moments + place.moments)
            elif held:
                yield held
            held = place, crops
        assert held
        yield held[0]._replace(end=float(last.end)), held[1]

    def shown(self, frames: Iterable[Frame], short_side: int | None) -> Iterator[Shown]:
        """Yield moments as soon as their frame has come. A still repeats the earlier frame."""
        held: Shown | None = None
        shots, follower, cells = ShotCounter(), Follower(), list[np.ndarray]()
        begun, gaps, passed, reached = 0, 0, 0, Fraction(0)
        for frame in frames:
            number, passed = passed, passed + frame.frames
            if frame.time > reached:
                gaps, begun = gaps + 1, self._moment_after(frame.time)
            cuts, reached = shots.shot_of(frame, self.regions) if self.cuts else 0, frame.end
            first, begun = begun, max(self._moment_after(frame.end), begun)
            if begun == first:
                continue
            crops = self._crops(frame, follower, short_side)
            start, end, shot = float(first * self.period), float(begun * self.period), gaps + cuts
            place = Place((number,), start, end, shot + follower.jumps, begun - first, follower.box)
            own = list(map(cells_of, crops)) if self.skips_stills else []
            # The picture that is held is the measure, so that a slow change adds up.
            if (
                held
                and own
                and start - held[0].start < _LONGEST_STILL
                and (place.shot, place.moving) == (held[0].shot, held[0].moving)
                and all(map(hardly_differ, cells, own))
            ):
                yield place._replace(frames=held[0].frames), held[1]
            else:
                held, cells = (place, crops), own
                yield held
        if not held and reached:  # Even the shortest video has one moment.
            start = float(min(begun, frame.time // self.period) * self.period)
            yield Place((number,), start, float(reached)), self._crops(frame, follower, short_side)

    def _key_frames_test(self) -> Alike | None:
        """What a zoom follows may be too small for the cells that tell a still."""
        if not self.skips_stills or self.regions.zoom == MOTION:
            return None
        last: list[tuple[Frame, list[np.ndarray]]] = []

        def cells(frame: Frame) -> list[np.ndarray]:
            if not (last and last[0][0] is frame):
                last[:] = [
                    (frame, list(map(cells_of, self._crops(frame, Follower(), _COMPARED_SIDE))))
                ]
            return last[0][1]

        return lambda first, second: all(map(hardly_differ, cells(first), cells(second)))

    def _crops(self, frame: Frame, follower: Follower, side: int | None) -> list[np.ndarray]:
        if not self.regions:
            return [frame.picture(side)]
        picture = self.regions.masked(frame.picture(None))
        moving = follower.follow([picture]) if self.regions.zoom == MOTION else None
        return self.regions.crops(picture, moving, side)

    def _moment_after(self, time: Fraction) -> int:
        """Return the first moment whose frame isn't before a time."""
        return math.ceil((time - self.anchor % self.period) / self.period)

    def windows(self, shown: Iterable[tuple[Place, _Item]]) -> Iterator[tuple[Place, list[_Item]]]:
        """Yield each window with its moments' items. None spans a cut.

        One is due every ``hop`` moments, and at a shot's end. The first ones stretch what there is.
        """
        for _, shot in groupby(shown, key=lambda pair: pair[0].shot):
            recent: deque[tuple[Place, _Item]] = deque(maxlen=self.length)
            for count, moment in enumerate(self._each_moment(shot), start=1):
                recent.append(moment)
                if is_due := count % self.hop == 0 and count >= self.length * self.waits:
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
        whole = moments[-1][0]._replace(
            frames=frames, start=moments[0][0].start, moments=len(moments)
        )
        return whole, [item for _, item in chosen]


def stated_duration(source: Source) -> float:
    """Return the seconds in a video's header, or 0. Refuse a bad or too long video."""
    seconds = probe(source).duration or 0
    _check_length(source, seconds)
    return seconds


def _check_length(source: Source, seconds: float | Fraction) -> None:
    if seconds > 3600 * MAX_HOURS:
        raise VideoError(source, f'it is longer than {MAX_HOURS} hours. Cut it in parts.')
