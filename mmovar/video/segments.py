"""A stretch of a video goes by one name, ``PATH#t=START,END``, as in a W3C media fragment.

Lists, results and stored features then need nothing but the names that they already carry.
"""

import os
import re

from mmovar.video.files import StrPath

_NAME = re.compile(r'(?P<path>.+)#t=(?P<start>\d+(\.\d+)?),(?P<end>\d+(\.\d+)?)', re.DOTALL)


def segment_name(path: StrPath, start: float, end: float) -> str:
    """Name the seconds from ``start`` up to ``end``, to the microsecond."""
    times = (f'{time:.6f}'.rstrip('0').rstrip('.') for time in (start, end))
    return f'{os.fspath(path)}#t={",".join(times)}'


def split_segment(name: StrPath) -> tuple[str, tuple[float, float] | None]:
    """Return the video's path, and the segment's start and end if the name has them."""
    name = os.fspath(name)
    if '#t=' in name and (match := _NAME.fullmatch(name)):
        return match['path'], (float(match['start']), float(match['end']))
    return name, None
