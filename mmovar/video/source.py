"""Where frames come from.

A stretch of a video goes by one name, ``PATH#t=START,END``, as in a W3C media fragment. Lists and
results then need nothing but the names that they already carry.
"""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from fractions import Fraction
from hashlib import sha256
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from mmovar.errors import InputError
from mmovar.video.errors import VideoError, VideoWarning
from mmovar.video.files import PICTURE_SUFFIXES, StrPath
from mmovar.video.folders import frame_files
from mmovar.video.sampling import STRIDE_FPS

Video: TypeAlias = StrPath | np.ndarray | Sequence[np.ndarray]
"""A source or its name, or else frames as uint8 RGB ``[N, H, W, 3]``."""

_NAME = re.compile(r'(?P<path>.+)#t=(?P<start>\d+(\.\d+)?),(?P<end>\d+(\.\d+)?)', re.DOTALL)
_LATEST_END = 10**8
# Matroska's clock and people both round a frame's time to the millisecond.
_ROUNDING = Fraction(1, 1000)
# Annotators round the end of a video up to a whole second.
_HARMLESS_OVERRUN = 1
_BLOCKS, _BLOCK_BYTES = 32, 2**15
LONGEST_PAUSE, _GAP_FACTOR = 30, 100
NOTICEABLE = Fraction(1, 5)
"""Seconds by which a frame may be late, as the usual rates and codecs' delays make it."""

_Item = TypeVar('_Item')


def is_gap(pause: Fraction, step_before: Fraction) -> bool:
    """Tell a break in the recording from one that has a frame only when the picture changes."""
    return pause > LONGEST_PAUSE and pause > _GAP_FACTOR * step_before


def split_segment(name: str) -> tuple[str, tuple[float, float] | None]:
    """Return the video's path, and the segment's start and end if the name has them."""
    if '#t=' in name and (match := _NAME.fullmatch(name)):
        return match['path'], (float(match['start']), float(match['end']))
    return name, None


def segment_name(path: StrPath, start: float, end: float) -> str:
    """Name the seconds from ``start`` up to ``end``, to the microsecond.

    If ``path`` is a segment itself, they count from its start.
    """
    path, span = split_segment(os.fspath(path))
    if span:
        start, end = span[0] + start, min(span[0] + end, span[1])
    times = (f'{time:.6f}'.rstrip('0').rstrip('.') for time in (start, end))
    return f'{path}#t={",".join(times)}'


class Source(os.PathLike[str]):
    """A video file, a folder of frames, a picture, a segment of any of these, or an array.

    Attributes:
        name: As it was given, and empty for an array.
        rate: That of frames which state none.
        is_stills: Whether its frames are pictures, and not a video stream.
    """

    def __init__(self, video: Video, fps: float | None = None) -> None:
        if fps is not None and not 0 < fps < np.inf:
            raise InputError(f"The frames' fps is {fps}; give a rate above 0.")
        self.fps, self.rate = fps, Fraction(float(fps or STRIDE_FPS))
        self.name = os.fspath(video) if isinstance(video, str | os.PathLike) else ''
        self.frames = None if isinstance(video, str | os.PathLike) else _frame_array(video)
        self.path, self.span = split_segment(self.name)
        self.is_folder = os.path.isdir(self.path)  # noqa: PTH112  Path('') would be a folder.
        is_picture = self.path.lower().endswith(PICTURE_SUFFIXES)
        self.is_stills = self.frames is not None or self.is_folder or is_picture

    @classmethod
    def of(cls, video: Video, fps: float | None = None) -> 'Source':
        return video if isinstance(video, Source) else cls(video, fps)

    def __fspath__(self) -> str:
        return self.name

    __str__ = __fspath__

    def stamp(self) -> tuple[int, int]:
        """Give the whole video's size in bytes and its last change in nanoseconds."""
        try:
            # A folder's own time shows that frames were renamed.
            own, parts = Path(self.path).stat(), [file.stat() for file in self._files()]
        except FileNotFoundError:
            raise VideoError(self, 'no such file.') from None
        except (OSError, ValueError) as error:
            raise VideoError(self, f"the file can't be opened ({error}).") from error
        return sum(part.st_size for part in parts), max(part.st_mtime_ns for part in (own, *parts))

    def content(self) -> str | None:
        """Return a digest that the whole video shares with its copies, or None if it can't be read.

        It is of the size, and of blocks from all over the file, or from some of the frames.
        """
        try:
            digest, files = sha256(f'{self.stamp()[0]} {self.is_stills}'.encode()), self._files()
            for path in (some := files[:: len(files) // _BLOCKS + 1]):
                if not (path.is_file() and path.stat().st_size):  # A pipe would wait for ever.
                    return None
                last = max(path.stat().st_size - _BLOCK_BYTES, 0)
                with path.open('rb') as file:
                    for start in np.unique(np.linspace(last, 0, _BLOCKS // len(some), dtype=int)):
                        file.seek(start)
                        digest.update(file.read(_BLOCK_BYTES))
        except (OSError, VideoError):
            return None
        return digest.hexdigest()[:16]

    def identity(self) -> str | None:
        """Return a digest of these very frames, which survives a move, or None like the content."""
        if (content := self.content()) is None:
            return None
        rate = self.rate if self.span and self.is_stills else None
        return sha256(f'{content} {self.stamp()} {self.span} {rate}'.encode()).hexdigest()[:32]

    def cut(self, start: float, end: float) -> 'Source':
        """Return a segment, whose seconds count from this source's start."""
        part = copy(self)
        name = segment_name(self.name or '-', start, end)
        part.name, part.span = self.name and name, split_segment(name)[1]
        return part

    def timed(self) -> 'Source':
        """Return it, unless its times would be a guess."""
        if self.is_folder and self.fps is None:
            raise VideoError(self, 'a folder of frames has no times. Give their rate with --fps.')
        return self

    @property
    def bounds(self) -> tuple[Fraction, Fraction] | None:
        """The times between which a segment's frames start, or None for a whole video."""
        if self.span is None:
            return None
        start, end = self.span
        if not start < end <= _LATEST_END:
            cause = f'a segment must end after it starts, and within {_LATEST_END:,} seconds.'
            raise VideoError(self, cause)
        return Fraction(str(start)) - _ROUNDING, Fraction(str(end)) - _ROUNDING

    def keep(
        self, timed: Iterable[tuple[Fraction, _Item]], last_step: Fraction
    ) -> Iterator[tuple[Fraction, _Item]]:
        """Keep the frames that start in the segment, and one that is shown long at its start.

        Args:
            timed: At least one frame, after its time in the whole video. Only as many are taken as
                are needed, and their times come back counted from the segment's start.
            last_step: How long the video's last frame is shown.
        """
        if (bounds := self.bounds) is None:
            yield from timed
            return
        start, end = bounds
        origin = None
        shown: list[_Item] = []
        before, step = Fraction(0), last_step
        for time, frame in timed:
            if shown and before + step <= start <= time and is_gap(time - before, step):
                if time >= end:
                    raise VideoError(self, 'the segment lies in a gap in the recording.')
                shown = []
            if time >= end and shown:
                break
            if time >= start and origin is None:
                origin = time if time - start <= NOTICEABLE or time >= end else start + _ROUNDING
                if origin < time and shown:
                    yield Fraction(0), shown[0]
            if origin is not None:
                yield time - origin, frame
            shown, before, step = [frame], time, time - before if shown else step
        else:
            length = time + last_step
            ending = f'the video ends, at {float(length):.2f} seconds'
            if start + 2 * _ROUNDING >= length and origin is None:
                raise VideoError(self, f'the segment starts after {ending}. Give times in seconds.')
            if end > length + _HARMLESS_OVERRUN:
                fault = f'the segment goes on after {ending}; using the frames that it has.'
                warnings.warn(f'{self}: {fault}', VideoWarning, stacklevel=2)
        if origin is None:
            yield Fraction(0), shown[0]

    def pictures(self) -> list[str]:
        """Name a folder's frames in order. A single file is its own ''."""
        return frame_files(self, self.path) if self.is_folder else ['']

    def _files(self) -> list[Path]:
        return [Path(self.path, file) for file in self.pictures()]


def _frame_array(video: Video) -> np.ndarray:
    wanted = 'Give a path, or at least one frame as uint8 RGB [N, H, W, 3].'
    try:
        frames = np.asarray(video)
    except ValueError as error:
        raise InputError(f'The frames differ in size. {wanted}') from error
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise InputError(f'The video is {frames.dtype} {list(frames.shape)}. {wanted}')
    return frames
