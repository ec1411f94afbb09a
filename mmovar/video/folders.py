"""A folder of numbered pictures, or one picture, as a video."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmovar.video.container import check_frame_size
from mmovar.video.errors import VideoError
from mmovar.video.files import PICTURE_SUFFIXES, StrPath
from mmovar.video.segments import keep_segment, split_segment
from mmovar.video.stills import Stills, stills_rate

# Pillow knows more, and hands some to other programs.
_FORMATS = ('BMP', 'JPEG', 'PNG', 'PPM', 'TIFF', 'WEBP')
_NUMBER = re.compile('[0-9]+')
# MMAction2's tools put optical flow beside the frames.
_FLOW = re.compile('(flow_)?[xy]_0')


def is_folder(name: StrPath) -> bool:
    """Whether a video's name is that of a folder, or of a segment of one."""
    return os.path.isdir(split_segment(name)[0])  # noqa: PTH112  Path('') would be a folder.


def is_stills(name: StrPath) -> bool:
    """Whether a video's frames are picture files: it is a folder of them, or a single one."""
    return split_segment(name)[0].lower().endswith(PICTURE_SUFFIXES) or is_folder(name)


def picture_series(files: Iterable[str]) -> list[list[str]]:
    """Group the pictures whose names differ only in their numbers, longest series first."""
    series = defaultdict(list)
    for file in files:
        if file.lower().endswith(PICTURE_SUFFIXES) and not file.startswith('.'):
            pattern, numbers = _NUMBER.subn('0', file.rpartition('.')[0].lower())
            if numbers and not _FLOW.fullmatch(pattern):
                series[pattern].append(file)
    return sorted(map(sorted, series.values()), key=lambda names: (-len(names), names[0]))


def frame_files(name: StrPath) -> list[str]:
    """List the files of a folder's frames, in natural order."""
    folder = split_segment(name)[0]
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


def open_stills(name: StrPath, fps: float | None = None) -> Stills:
    name, step = os.fspath(name), 1 / stills_rate(fps)
    timed = (
        (n * step, file) for n, file in enumerate(frame_files(name) if is_folder(name) else [''])
    )
    files = [file for _, file in keep_segment(name, timed, step)]
    return Stills(name, len(files), lambda number: read_picture(name, files[number]), fps)


def read_picture(name: StrPath, file: str = '') -> np.ndarray:
    """Read a picture, or that ``file`` of a folder, upright, as uint8 RGB ``[H, W, 3]``."""
    path, subject = Path(split_segment(name)[0], file), f'its frame {file}' if file else 'it'
    if not path.is_file():
        cause = f'{subject} is not a file, or is a link to none.' if file else 'no such file.'
        raise VideoError(name, cause)
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            check_frame_size(name, *picture.size)
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode == 'F':
                raise VideoError(name, f'{subject} holds floats. Save it in 8 or 16 bits.')
            if picture.mode.startswith('I'):
                # Pillow would clip 16-bit grey to 255.
                grey = (np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8)
                return np.dstack([grey] * 3)
            # A palette's transparency can only be dropped by way of RGBA.
            plain = picture.convert('RGBA') if picture.mode == 'P' else picture
            return np.asarray(plain if plain.mode == 'RGB' else plain.convert('RGB'))
    except VideoError:
        raise
    except Exception as error:  # Each of Pillow's readers raises its own kinds.
        cause = f"{subject} can't be read ({error}). Replace or delete that picture."
        raise VideoError(name, cause) from error
