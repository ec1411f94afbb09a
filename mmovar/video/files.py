"""Finding video files."""

import os
from pathlib import Path

from mmovar.errors import InputError

StrPath = str | os.PathLike[str]

VIDEO_SUFFIXES = (
    '.3gp', '.asf', '.avi', '.flv', '.gif', '.m2ts', '.m4v', '.mkv', '.mov', '.mp4', '.mpeg',
    '.mpg', '.mts', '.mxf', '.ogv', '.ts', '.vob', '.webm', '.wmv', '.y4m',
)  # fmt: skip


def find_videos(folder: StrPath) -> list[Path]:
    """List the videos at any depth under a folder, sorted, without hidden files and folders.

    Links are followed, since data sets are often assembled from them.
    """
    return sorted(_find_under(Path(folder), frozenset()))


def _find_under(folder: Path, ancestors: frozenset[str]) -> list[Path]:
    real_folder = os.path.realpath(folder)
    if real_folder in ancestors:
        return []
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith('.')]
    except OSError as error:
        raise InputError(f"{folder}: can't list this folder ({error.strerror}).") from error
    videos = []
    for entry in entries:
        if entry.is_dir():
            videos += _find_under(folder / entry.name, ancestors | {real_folder})
        elif entry.name.lower().endswith(VIDEO_SUFFIXES):
            videos.append(folder / entry.name)
    return videos
