"""Which of a folder's pictures are its frames."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from mmovar.video.errors import VideoError
from mmovar.video.files import PICTURE_SUFFIXES, StrPath

_NUMBER = re.compile('[0-9]+')
# MMAction2's tools put optical flow beside the frames.
_FLOW = re.compile('(flow_)?[xy]_0')


def picture_series(files: Iterable[str]) -> list[list[str]]:
    """Group the pictures whose names differ only in their numbers, longest series first."""
    series = defaultdict(list)
    for file in files:
        if file.lower().endswith(PICTURE_SUFFIXES) and not file.startswith('.'):
            pattern, numbers = _NUMBER.subn('0', file.rpartition('.')[0].lower())
            if numbers and not _FLOW.fullmatch(pattern):
                series[pattern].append(file)
    return sorted(map(sorted, series.values()), key=lambda names: (-len(names), names[0]))


def frame_files(name: StrPath, folder: str) -> list[str]:
    """List the files of a folder's frames, in natural order."""
    try:
        series = picture_series(os.listdir(folder))  # noqa: PTH208  Paths cost ten times as much.
    except OSError as error:
        raise VideoError(name, f"the folder can't be listed ({error.strerror}).") from error
    if not series:
        raise VideoError(
            name, 'this is a folder without frames: numbered pictures, such as img_00001.jpg.'
        )
    files, *others = series
    numbered: dict[tuple[int, ...], str] = {}
    rivals = (files[0], others[0][0]) if 2 * sum(map(len, others)) > len(files) else None
    for file in files:
        if (twin := numbered.setdefault(tuple(map(int, _NUMBER.findall(file))), file)) != file:
            rivals = twin, file
    if rivals:
        raise VideoError(
            name,
            f'its frames may be the pictures like {rivals[0]} or those like {rivals[1]}. '
            'Keep one numbered series in the folder.',
        )
    return [numbered[numbers] for numbers in sorted(numbered)]
