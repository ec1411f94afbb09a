"""Compare the videos on disk with those in an index. It needs no PyTorch."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from mmovar.errors import InputError
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.finding import videos_at
from mmovar.video.source import Source

State = Literal['ok', 'changed', 'missing']


class Changes(NamedTuple):
    """What an update has to do.

    Attributes:
        new: The videos to add, by key.
        replaced: For each of those, the keys that it had before it was changed or moved.
        deleted: The keys of videos that are gone from a folder that is still there.
        missing: Those of videos that may be on a disk that is not mounted.
    """

    new: dict[int, str]
    replaced: dict[int, list[int]]
    deleted: list[int]
    missing: list[int]
    errors: list[VideoError]


def key_of(video: str, stamp: tuple[int, int] | None = None) -> int:
    """Name a video's rows by its path, size and time of change."""
    digest = sha256(os.fsencode(f'{video} {stamp or Source(video).stamp()}')).digest()
    return int.from_bytes(digest[:8], 'big') >> 1


def state_of(key: int, video: str) -> State:
    """Say whether a video is still the one that was indexed."""
    try:
        return 'ok' if key_of(video) == key else 'changed'
    except VideoError:
        return 'missing'


def changes(paths: Sequence[StrPath], indexed: Mapping[int, str]) -> Changes:
    named = {Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100  Links keep their names.
    absent = {key: video for key, video in indexed.items() if not os.path.exists(video)}  # noqa: PTH110
    by_place, by_name = defaultdict(list), defaultdict(list)
    for key, video in indexed.items():
        if key in absent:
            by_name[Path(video).name].append(key)
        else:
            by_place[Path(video).resolve()].append(key)
    new, replaced, errors, doubles = {}, {}, [], []
    for place, video in (present := _videos_in(sorted(named))).items():
        try:
            stamp = Source(video).stamp()
        except VideoError as error:
            errors.append(error)
            continue
        known = by_place[place]
        if same := [key for key in known if key == key_of(indexed[key], stamp)]:
            doubles += [key for key in known if key != same[0]]
            continue
        moved = [key for key in by_name[Path(video).name] if key == key_of(absent[key], stamp)]
        new[key := key_of(video, stamp)], replaced[key] = video, known + moved

    folders = named | {path.parent for path in named if not path.is_dir()}
    # A mount point may hold stray files while its disk is away.
    inhabited = {folder for video in present.values() for folder in Path(video).parents}
    gone = absent.keys() - {key for keys in replaced.values() for key in keys}
    deleted = [
        key
        for key in gone
        if not (named.isdisjoint(above := Path(absent[key]).parents) and above[0] not in folders)
        if above[0] in inhabited and not os.path.lexists(absent[key])
    ]
    return Changes(new, replaced, deleted + doubles, list(gone.difference(deleted)), errors)


def _videos_in(paths: Sequence[Path]) -> dict[Path, str]:
    """Map each video's real place to its name, which is no link's unless it must be."""
    found: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f'{path}: there is no such video or folder.')
        for video in map(Path, videos_at(path)):
            if (place := video.resolve()) not in found or place == video:
                found[place] = str(video)
    return found
