"""Bags of words for classes and videos: a folder with a text file for each, a phrase to a line."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from mmovar.catalog.limits import MAX_LABEL_FILE_BYTES
from mmovar.catalog.lists.folders import existing_folder, without_suffix
from mmovar.catalog.names import NameIndex, some
from mmovar.catalog.text_file import PADDING, TextFile, unquote
from mmovar.errors import InputError

Bag = tuple[str, ...]


def class_bags(folder: str | Path, names: Sequence[str]) -> list[Bag]:
    """Return each class's words from ``NAME.txt``, in any spelling of the name."""
    files = _text_files(folder)
    index = NameIndex(file.stem for file in files)
    found = [None if (at := index.find(name)) is None else files[at] for name in names]
    return _read(folder, found, names)


def video_bags(folder: str | Path, videos: Sequence[str]) -> list[Bag]:
    """Return each video's words from ``VIDEO.txt``, at any depth.

    Where names repeat, a file must lie in folders named as its video's are.
    """
    root, files = existing_folder(folder), defaultdict(list)
    for file in _text_files(folder):
        files[file.stem].append(file)
    paths = [Path(without_suffix(video)) for video in videos]
    uses = Counter(path.name for path in set(paths))

    def find(video: Path) -> Path | None:
        named = files.get(video.name, [])
        if len(named) > 1 or uses[video.name] > 1:
            folders = {file: file.parent.relative_to(root).parts for file in named}
            named = [file for file, at in folders.items() if at == video.parts[-1 - len(at) : -1]]
        return max(named, key=lambda file: len(file.parts), default=None)

    return _read(folder, list(map(find, paths)), videos)


def _text_files(folder: str | Path) -> list[Path]:
    return sorted(existing_folder(folder).rglob('[!.]*.[tT][xX][tT]'))


def _read(folder: str | Path, files: Sequence[Path | None], owners: Sequence[str]) -> list[Bag]:
    lacking = [owner for owner, file in zip(owners, files, strict=True) if file is None]
    if len(lacking) == len(owners):
        raise InputError(f'{folder} has no words for {some(lacking)}. Give each a NAME.txt there.')
    if lacking:
        warnings.warn(f'{folder} has no words for {some(lacking)}.', stacklevel=1)
    return [() if file is None else _words(file) for file in files]


def _words(file: Path) -> Bag:
    lines = TextFile(file, 'file of words', MAX_LABEL_FILE_BYTES).lines()
    return tuple(filter(None, (unquote(line.strip(PADDING)) for _, line in lines)))
