"""A stretch of a video goes by one name, ``PATH#t=START,END``, as in a W3C media fragment.

Lists, results and stored features then need nothing but the names that they already carry.
"""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import TypeVar

from mmovar.video.errors import VideoError, VideoWarning
from mmovar.video.files import StrPath

_NAME = re.compile(r'(?P<path>.+)#t=(?P<start>\d+(\.\d+)?),(?P<end>\d+(\.\d+)?)', re.DOTALL)
_LATEST_END = 10**8
# Matroska's clock and people both round a frame's time to the millisecond.
_ROUNDING = Fraction(1, 1000)
# Annotators round the end of a video up to a whole second.
_HARMLESS_OVERRUN = 1

_Item = TypeVar('_Item')


def segment_name(path: StrPath, start: float, end: float) -> str:
    """Name the seconds from ``start`` up to ``end``, to the microsecond.

    If ``path`` is a segment itself, they count from its start.
    """
    path, span = split_segment(path)
    if span:
        start, end = span[0] + start, min(span[0] + end, span[1])
    times = (f'{time:.6f}'.rstrip('0').rstrip('.') for time in (start, end))
    return f'{path}#t={",".join(times)}'


def split_segment(name: StrPath) -> tuple[str, tuple[float, float] | None]:
    """Return the video's path, and the segment's start and end if the name has them."""
    name = os.fspath(name)
    if '#t=' in name and (match := _NAME.fullmatch(name)):
        return match['path'], (float(match['start']), float(match['end']))
    return name, None


def segment_bounds(name: StrPath) -> tuple[Fraction, Fraction] | None:
    """Give the times between which a segment's frames start, or None for a whole video."""
    if (span := split_segment(name)[1]) is None:
        return None
    if not span[0] < span[1] <= _LATEST_END:
        raise VideoError(
            name, f'a segment must end after it starts, and within {_LATEST_END:,} seconds.'
        )
    return Fraction(str(span[0])) - _ROUNDING, Fraction(str(span[1])) - _ROUNDING


def keep_segment(
    name: str, timed: Iterable[tuple[Fraction, _Item]], last_step: Fraction
) -> Iterator[tuple[Fraction, _Item]]:
    """Keep the frames that start in the named segment, or else the one that is shown during it.

    Args:
        name: A whole video's name keeps them all.
        timed: At least one frame, after its time in the whole video. Only as many are taken as
            are needed, and their times come back counted from the first that is kept.
        last_step: How long the video's last frame is shown.
    """
    if (bounds := segment_bounds(name)) is None:
        yield from timed
        return
    start, end = bounds
    origin = None
    shown: list[_Item] = []
    for time, frame in timed:
        if time >= end and shown:
            break
        shown = [frame]
        if time >= start:
            origin = time if origin is None else origin
            yield time - origin, frame
    else:
        length = time + last_step
        ending = f'the video ends, at {float(length):.2f} seconds'
        if start + 2 * _ROUNDING >= length and origin is None:
            raise VideoError(name, f'the segment starts after {ending}. Give times in seconds.')
        if end > length + _HARMLESS_OVERRUN:
            message = f'{name}: the segment goes on after {ending}; using the frames that it has.'
            warnings.warn(message, VideoWarning, stacklevel=2)
    if origin is None:
        yield Fraction(0), shown[0]
