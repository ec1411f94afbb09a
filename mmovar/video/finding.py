"""Finding videos on disk."""

import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from mmovar.errors import InputError
from mmovar.video.errors import VideoWarning
from mmovar.video.files import VIDEO_SUFFIXES, StrPath
from mmovar.video.folders import picture_series

_FEWEST_FRAMES = 2
# Where videos are files, a few numbered pictures are more likely to be about them.
_FEWEST_FRAMES_AMONG_FILES = 8
_DOCUMENTS = ('.htm', '.html', '.pdf')
_ILLUSTRATIONS = re.compile(r'(?i)_*(figure|plot|poster|preview|report|thumb|thumbnail)s?')


class _Found(NamedTuple):
    """Video files, and likely folders of frames, each with its length and its first picture.

    ``reports`` are folders of numbered pictures that seem to illustrate something.
    """

    files: list[Path]
    folders: list[tuple[Path, int, str]]
    reports: list[Path]


def find_videos(folder: StrPath) -> list[Path]:
    """List the video files and folders of frames at any depth, sorted, without hidden ones.

    Links are followed, since data sets are often assembled from them.
    """
    files, folders, doubtful = _find_under(Path(folder), frozenset())
    stems, videos = {file.stem for file in files}, list(files)
    for path, length, first in folders:
        is_derived = not stems.isdisjoint((path.name, path.stem, Path(first).stem))
        is_short = files and length < _FEWEST_FRAMES_AMONG_FILES
        (doubtful if is_derived or is_short else videos).append(path)
    if doubtful:
        warnings.warn(
            f'{folder}: passing over {len(doubtful):,} folder(s) of pictures, such as '
            f'{min(doubtful)}, that have under {_FEWEST_FRAMES_AMONG_FILES}, are named after a '
            'video file, or look like a report. To use them as videos, name them in a list.',
            VideoWarning,
            stacklevel=2,
        )
    return sorted(videos)


def _find_under(folder: Path, ancestors: frozenset[str]) -> _Found:
    found, real_folder = _Found([], [], []), os.path.realpath(folder)
    if real_folder in ancestors:
        return found
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith('.')]
    except OSError as error:
        raise InputError(f"{folder}: can't list this folder ({error.strerror}).") from error
    others = []
    for entry in entries:
        if entry.is_dir():
            below = _find_under(folder / entry.name, ancestors | {real_folder})
            found.files.extend(below.files)
            found.folders.extend(below.folders)
            found.reports.extend(below.reports)
        elif entry.name.lower().endswith(VIDEO_SUFFIXES):
            found.files.append(folder / entry.name)
        else:
            others.append(entry.name)
    frames = [] if found.files else next(iter(picture_series(others)), [])
    # A class folder may have a thumbnail for each of its videos, and a video a folder of masks.
    if len(frames) < _FEWEST_FRAMES + 2 * len(found.folders):
        return found
    is_report = any(name.lower().endswith(_DOCUMENTS) for name in others)
    if is_report or _ILLUSTRATIONS.fullmatch(folder.name):
        return found._replace(reports=[*found.reports, folder])
    return _Found([], [(folder, len(frames), frames[0])], [])
