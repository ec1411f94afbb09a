"""Kinetics-400's training list, built from the user's copy."""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from mmovar.catalog import VideoList, read_video_list
from mmovar.catalog.lists.folders import clip_names
from mmovar.catalog.names import NameIndex

_LISTS = (
    'train.csv',
    'kinetics_train.csv',
    'kinetics400_train.csv',
    'kinetics-400_train.csv',
    'kinetics400_train_list_videos.txt',
)
_HELD_OUT_FOLDER = re.compile(r'(?<![a-z])(val|valid|validat(e|ion)|test(ing)?)(?![a-z])', re.I)


def training_list(
    root: Path, videos: Sequence[str], validation: VideoList
) -> tuple[VideoList, str] | None:
    """Return the training list and what it was made from, or None if there is no source.

    A clip of a YouTube video that the validation list has is left out.
    """
    classes = validation.classes
    folders = (root, root / 'annotations', *sorted(root.glob('*/annotations')))
    paths = (folder / name for name in _LISTS for folder in folders)
    if path := next((path for path in paths if path.is_file()), None):
        listed = read_video_list(path, classes, first_label=0)
        rows, source = list(zip(listed.files, listed.labels, strict=True)), str(path)
    else:
        rows, source = list(_in_class_folders(videos, classes)), 'the class folders'

    held_out = {clip_names(file)[-1] for file in validation.files}
    clips = {clip_names(file)[0]: (file, label) for file, label in rows}
    kept = {name: clips[name] for name in sorted(clips) if clip_names(name)[-1] not in held_out}
    if not kept:
        return None
    # Of the content alone, so that it doesn't depend on the layout.
    content = ''.join(f'{name} {label}\n' for name, (_, label) in kept.items())
    checksum = sha256(content.encode(errors='surrogateescape')).hexdigest()
    files, labels = zip(*kept.values(), strict=True)
    return VideoList(files, labels, classes, checksum), source


def _in_class_folders(videos: Sequence[str], classes: Sequence[str]) -> Iterator[tuple[str, int]]:
    index, labels = NameIndex(classes), dict[str, int | None]()
    for video in videos:
        folder = video.rpartition('/')[0]
        if folder not in labels:
            above, _, name = folder.rpartition('/')
            labels[folder] = None if _HELD_OUT_FOLDER.search(above) else index.find(name)
        if (label := labels[folder]) is not None:
            yield video, label
