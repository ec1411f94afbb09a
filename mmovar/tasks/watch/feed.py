"""Decode a camera in a thread of its own, so that a slow model costs frames and not time."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from threading import Condition, Event, Thread
from time import monotonic

import numpy as np

from mmovar.encoding.moments import Moments, Shown
from mmovar.video.reading import Frame
from mmovar.video.recorder import Recorder
from mmovar.video.source import LONGEST_PAUSE

MOST_LAG = 1.5
"""The seconds of moments that may wait for the model."""
_WAKE, _SHOWN_SIDE, _CHECKED_SIDE = 0.2, 360, 64


class Feed:
    """The moments of one connection.

    Args:
        is_paced: Whether the frames would come sooner than their times, as a file's do.
        show: It is given a picture every second.

    Attributes:
        reached: The end of the last frame that has come, in the stream's time.
        changed: When the picture last changed at all, by the monotonic clock.
        dropped: How many of the chosen frames the model had no time for.
    """

    def __init__(
        self,
        frames: Iterable[Frame],
        moments: Moments,
        short_side: int | None,
        is_paced: bool,
        recorder: Recorder | None,
        show: Callable[[np.ndarray], object] | None = None,
    ) -> None:
        self.reached, self.changed, self.dropped = Fraction(0), monotonic(), 0
        self._is_paced, self._recorder, self._show = is_paced, recorder, show
        self._waiting: deque[Shown] = deque()
        self._room = max(int(MOST_LAG / moments.period), 2)
        self._turn, self._closed = Condition(), Event()
        self._is_done, self._error, self._taken = False, list[Exception](), tuple[int, ...]()
        self._origin, self._judged, self._is_over = 0.0, 0.0, False
        shown = moments.shown(self._clocked(frames), short_side)
        self._thread = Thread(target=self._fill, args=[shown], daemon=True)
        self._thread.start()

    def moments(self, goes_on: Callable[[], bool]) -> Iterator[Shown]:
        """Yield them until the stream ends. ``goes_on`` is asked often, even if none comes."""
        while goes_on():
            with self._turn:
                if not self._turn.wait_for(lambda: self._waiting or self._is_done, _WAKE):
                    continue
                if not self._waiting:
                    self._is_over = True
                    return
                shown = self._waiting.popleft()
                self._taken, self._judged = shown[0].frames, shown[0].end
                self._turn.notify_all()
            if goes_on():
                yield shown

    def end_of(self, time: float) -> float:
        """The last moment ends with the stream, as in a timeline."""
        is_last = self._is_over and time > self._judged - 1e-6
        return float(self.reached) if is_last else min(time, float(self.reached))

    def close(self) -> None:
        """Wait until nothing reads the connection, and raise what stopped the reading."""
        self._closed.set()
        self._thread.join()
        for error in self._error:
            raise error

    def _clocked(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        checked, content = None, -1
        for frame in frames:
            if checked is None or frame.time - self.reached > LONGEST_PAUSE:
                self._origin = monotonic() - float(frame.time)
            if self._closed.wait(self._ahead(frame.time) if self._is_paced else 0):
                return
            if checked != (checked := int(frame.time)):
                picture = frame.picture(_SHOWN_SIDE if self._show else _CHECKED_SIDE)
                if self._show:
                    self._show(picture)
                before, content = content, zlib.crc32(picture.data)
                self.changed = self.changed if content == before else monotonic()
            self.reached = frame.end
            if self._recorder:
                self._recorder.now = float(frame.end)
            yield frame

    def _ahead(self, time: float | Fraction) -> float:
        return max(self._origin + time - monotonic(), 0)

    def _fill(self, moments: Iterator[Shown]) -> None:
        try:
            for shown in moments:
                with self._turn:
                    # What comes sooner than life, as through a pipe from a file, can wait.
                    while (
                        self._is_full and self._ahead(shown[0].start) and not self._closed.is_set()
                    ):
                        self._turn.wait(_WAKE)
                    if self._is_full:
                        self._drop_oldest()
                    self._waiting.append(shown)
                    self._turn.notify_all()
        except Exception as error:
            self._error.append(error)
        with self._turn:
            self._is_done = True
            self._turn.notify_all()

    @property
    def _is_full(self) -> bool:
        return len(self._waiting) >= self._room

    def _drop_oldest(self) -> None:
        """The next picture stands for its time too, so that an event goes on."""
        (lost, _), (place, crops) = self._waiting.popleft(), self._waiting[0]
        self.dropped += lost.frames not in (place.frames, self._taken)
        if lost.end == place.start:
            longer = place._replace(start=lost.start, moments=lost.moments + place.moments)
            self._waiting[0] = longer, crops
