"""Videos on disk: class folders, and the files that a list's entries stand for."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.names import some
from mmovar.errors import InputError
from mmovar.video import VIDEO_SUFFIXES, find_videos
from mmovar.video.files import FILE_SUFFIXES
from mmovar.video.folders import picture_series
from mmovar.video.source import split_segment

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
        folders[video.partition('/')[0] if '/' in video else ''].append(video)
    loose = folders.pop('', [])
    if not folders:
        raise InputError(
            f'{root} has no class folders with videos. Lay them out as CLASS/VIDEO, or give a list.'
        )
    if loose:
        warnings.warn(f'{root}: left out what is in no class folder: {some(loose)}.', stacklevel=1)
    return dict(sorted(folders.items()))


def without_suffix(file: str) -> str:
    """Drop video suffixes, of which downloaders can leave two, as in ``a.mp4.webm``."""
    while file.lower().endswith(VIDEO_SUFFIXES):
        file = file.rpartition('.')[0]
    return file


def clip_names(file: str) -> tuple[str, ...]:
    """Return the names that a listed file may have on disk, without folder and suffix."""
    name = without_suffix(file.rpartition('/')[2])
    # Kinetics' "<id>_<start>_<end>" is only "<id>" in some copies.
    is_timed = len(name) == 25 and name[11] == name[18] == '_' and name[19:].isdigit()
    return (name, name[:11]) if is_timed else (name,)


def locate(root: Path, files: Sequence[str]) -> PackedPaths:
    """Return the path of each listed video or segment. One that is nowhere stays as listed.

    The root is searched only if some entry seems not to be there. An entry then matches in any
    letter case and with any video suffix, and one with no folder at any depth.
    """
    prefix = f'{root}{os.sep}'

    def as_listed(file: str) -> str:
        return file if file.startswith('/') else prefix + file.removeprefix('./')

    def sources(names: Iterable[str]) -> Iterator[str]:
        return (split_segment(name)[0] for name in names)

    # Every folder is looked for, since a sample could pass over a whole class.
    sample = sources(files[:: max(1, len(files) // _SAMPLE_SIZE)])
    folders = {
        file.rpartition('/')[0] if file.lower().endswith(FILE_SUFFIXES) else file
        for file in sources(files)
    }
    if all(map(os.path.isdir, map(as_listed, folders))) and all(
        map(_is_there, map(as_listed, sample))
    ):
        return PackedPaths(map(as_listed, files))

    def key(file: str) -> str:
        # Lists are read with forward slashes, but a name on disk may hold a backslash.
        return unicodedata.normalize('NFC', without_suffix(file).replace('\\', '/')).casefold()

    videos, index = set(videos_below(root)), defaultdict(list)
    for video in videos:
        for name in {key(video), key(video.rpartition('/')[2])}:
            index[name].append(video)

    def find(file: str) -> str:
        if file in videos or _is_there(as_listed(file)):
            return as_listed(file)
        for name in (file.removeprefix('./'),) if '/' in file else clip_names(file):
            matches = index.get(key(name), [])
            exact = [it for it in matches if f'/{it}'.replace('\\', '/').endswith(f'/{file}')]
            exact = exact or [match for match in matches if without_suffix(match).endswith(name)]
            if len(matches := sorted(exact or matches)) > 1:
                raise InputError(
                    f'{root}: the listed {file!r} may be {matches[0]!r} or {matches[1]!r}. '
                    'List it with its folder and suffix.'
                )
            if matches:
                return prefix + matches[0]
        return as_listed(file)

    named = zip(files, sources(files), strict=True)
    paths = PackedPaths(find(source) + name.removeprefix(source) for name, source in named)
    if not any(map(_is_there, sources(paths))):
        raise InputError(
            f'{root} has none of the {len(paths):,} listed videos, such as {paths[0]}. '
            'Give the folder that the listed paths start from.'
        )
    return paths


def _is_there(path: str) -> bool:
    """Tell whether a path is a file or a folder of frames."""
    try:
        return Path(path).is_file() or bool(picture_series(it.name for it in Path(path).iterdir()))
    except (OSError, ValueError):
        return False
