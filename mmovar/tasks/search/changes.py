"""Compare the videos on disk with those in an index. It needs no PyTorch."""

import os
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from mmovar.errors import InputError
from mmovar.video import VideoError, find_videos
from mmovar.video.files import StrPath
from mmovar.video.source import Source


class Changes(NamedTuple):
    """The videos found, by key, the keys that have lost their video, and what can't be read."""

    found: dict[int, str]
    stale: list[int]
    errors: list[VideoError]


def key_of(video: str) -> int:
    """Name a video's rows by its path, size and time of change."""
    digest = sha256(os.fsencode(f'{video} {Source(video).stamp()}')).digest()
    return int.from_bytes(digest[:8], 'big') >> 1


def changes(paths: Sequence[StrPath], indexed: Mapping[int, str]) -> Changes:
    """An empty folder may be a disk that isn't mounted, so nothing below it counts as deleted."""
    found, errors, folders, beside_files = {}, [], set(), set()
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100  Links keep their names.
        if not path.exists():
            raise InputError(f'{given}: there is no such video or folder.')
        videos = find_videos(path) if path.is_dir() else [path]
        if not videos:
            raise InputError(f'{given} holds no videos, such as .mp4 files. Name another folder.')
        if path.is_dir():
            folders.add(path)
        else:
            beside_files.add(path.parent)
        for video in map(str, videos):
            try:
                found[key_of(video)] = video
            except VideoError as error:
                errors.append(error)
    seen = set(found.values())

    def is_gone(video: str) -> bool:
        above = Path(video).parents
        if (above[0] not in beside_files and folders.isdisjoint(above)) or os.path.lexists(video):
            return False
        return any(next(filter(os.path.lexists, above)).glob('*'))

    stale = [k for k, v in indexed.items() if k not in found and (v in seen or is_gone(v))]
    return Changes(found, stale, errors)
