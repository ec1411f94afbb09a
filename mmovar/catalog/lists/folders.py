"""Videos on disk: class folders, and the files that a list's entries stand for."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mmovar.catalog.lists.paths import PackedPaths
from mmovar.errors import InputError
from mmovar.video import VIDEO_SUFFIXES, find_videos

_SAMPLE_SIZE = 200


def existing_folder(path: str | Path) -> Path:
    """Return the path, if it is a folder."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise InputError(f'{path}: there is no such folder. Check the path.')
    return folder


def videos_below(root: Path) -> list[str]:
    """Return the videos at any depth, relative to the root."""
    start = len(root.parts)
    return ['/'.join(Path(video).parts[start:]) for video in find_videos(root)]


def class_folders(root: str | Path) -> dict[str, list[str]]:
    """Map each folder that holds videos, in sorted order, to its videos relative to the root."""
    folders = defaultdict(list)
    for video in videos_below(existing_folder(root)):
        if '/' in video:
            folders[video.partition('/')[0]].append(video)
    if not folders:
        raise InputError(
            f'{root} has no class folders with videos. Lay them out as CLASS/VIDEO, or give a list.'
        )
    return dict(sorted(folders.items()))


def without_suffix(file: str) -> str:
    """Drop video suffixes, of which downloaders can leave two, as in ``a.mp4.webm``."""
    stem, dot, suffix = file.rpartition('.')
    return without_suffix(stem) if dot and f'.{suffix.lower()}' in VIDEO_SUFFIXES else file


def clip_names(file: str) -> tuple[str, ...]:
    """Return the names that a listed file may have on disk, without folder and suffix."""
    name = without_suffix(file.rpartition('/')[2])
    # Kinetics' "<id>_<start>_<end>" is only "<id>" in some copies.
    is_timed = len(name) == 25 and name[11] == name[18] == '_' and name[19:].isdigit()
    return (name, name[:11]) if is_timed else (name,)


def locate(root: Path, files: Sequence[str]) -> PackedPaths:
    """Return the path of each listed file. One that is nowhere keeps the path that was listed.

    The root is searched only if a sample of the entries isn't all there as listed. An entry then
    matches in any letter case and with any video suffix, and one with no folder at any depth.
    """
    prefix = f'{root}{os.sep}'

    def as_listed(file: str) -> str:
        return file if file.startswith('/') else prefix + file.removeprefix('./')

    sample = files[:: max(1, len(files) // _SAMPLE_SIZE)]
    has_suffixes = all(file.lower().endswith(VIDEO_SUFFIXES) for file in files)
    if has_suffixes and all(Path(as_listed(file)).is_file() for file in sample):
        return PackedPaths(map(as_listed, files))

    def key(file: str) -> str:
        return unicodedata.normalize('NFC', without_suffix(file)).casefold()

    videos, index = set(videos_below(root)), defaultdict(list)
    for video in videos:
        for name in {key(video), key(video.rpartition('/')[2])}:
            index[name].append(video)

    def find(file: str) -> str:
        if file in videos:
            return prefix + file
        for name in (file.removeprefix('./'),) if '/' in file else clip_names(file):
            matches = index.get(key(name), [])
            exact = [match for match in matches if match.rpartition('/')[2] == file]
            exact = exact or [match for match in matches if without_suffix(match).endswith(name)]
            matches = sorted(exact or matches)
            if len(matches) > 1 and not Path(as_listed(file)).is_file():
                raise InputError(
                    f'{root}: the listed {file!r} may be {matches[0]!r} or {matches[1]!r}. '
                    'List it with its folder and suffix.'
                )
            if len(matches) == 1 and not Path(as_listed(file)).is_file():
                return prefix + matches[0]
        return as_listed(file)

    paths = PackedPaths(map(find, files))
    if not any(Path(path).is_file() for path in paths):
        raise InputError(
            f'{root} has none of the {len(paths):,} listed videos, such as {paths[0]}. '
            'Give the folder that the listed paths start from.'
        )
    return paths
