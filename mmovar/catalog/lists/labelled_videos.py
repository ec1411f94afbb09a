"""A user's videos with their classes, from a list or from class folders."""

import warnings
from dataclasses import replace
from pathlib import Path

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.catalog.lists.folders import class_folders, existing_folder, locate, videos_below
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.lists.video_list import VideoList, read_video_list
from mmovar.catalog.names import NameIndex, some
from mmovar.errors import InputError


def find_labelled_videos(
    root: str | Path,
    video_list: str | Path | None = None,
    classes: ClassSource | None = None,
    first_label: int | None = None,
    *,
    testing: bool = False,
    empty_classes: bool = False,
    columns: str | None = None,
) -> VideoList:
    """Return the videos of a list, or else of the class folders, with paths that open.

    With ``empty_classes``, a class needs no folder, as long as some class has one.
    """
    root = existing_folder(root)
    if video_list is not None:
        listed = read_video_list(
            video_list, classes, first_label, testing=testing, columns=columns, root=root
        )
        return replace(listed, files=locate(root, listed.files))

    if columns:
        raise InputError(f'--columns is for a list, and {root} is a folder of class folders.')
    folders = class_folders(root)
    names = tuple(folders) if classes is None else read_classes(classes).names
    index, contents = NameIndex(folders), list(folders.values())
    files, labels, taken = [], [], dict[int, str]()
    positions = [index.find(name) for name in names]
    named = set(positions)
    if lacking := [name for name, at in zip(names, positions, strict=True) if at is None]:
        unused = [folder for at, folder in enumerate(folders) if at not in named]
        problem = f'{root} has no folder of videos for the class {some(lacking)}.'
        advice = NameIndex(unused).suggestion(lacking[0])
        if not empty_classes or len(lacking) == len(names):
            advice = advice or ' To test among classes without videos, give a list.'
            raise InputError(problem + advice)
        left_out = f' Left out the folder {some(unused)}, which no class names.' if unused else ''
        warnings.warn(problem + advice + left_out, stacklevel=1)
    for label, (name, position) in enumerate(zip(names, positions, strict=True)):
        if position is None:
            continue
        if (other := taken.setdefault(position, name)) != name:
            raise InputError(f'{root}: {other!r} and {name!r} name the same folder. Keep one.')
        files += contents[position]
        labels += [label] * len(contents[position])
    return VideoList(PackedPaths(str(root / file) for file in files), tuple(labels), names)


def find_unlabelled_videos(root: str | Path, classes: ClassSource) -> VideoList:
    """Return the videos at any depth, with no labels."""
    root = existing_folder(root)
    if not (files := videos_below(root)):
        raise InputError(f'{root} has no videos. Check the path.')
    paths = PackedPaths(str(root / file) for file in files)
    return VideoList(paths, (), read_classes(classes).names)
