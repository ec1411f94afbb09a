"""Lists of videos with their labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.catalog.lists.labels import ListedLabels
from mmovar.catalog.lists.list_formats import is_plain_pair, read_rows
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.text_file import quote
from mmovar.errors import InputError

_URL = re.compile(r'[A-Za-z][A-Za-z0-9+.:-]+://')


@dataclass(frozen=True)
class VideoList:
    """Videos and their classes.

    Attributes:
        files: As listed, with forward slashes. Kinetics' and SSv2's own lists give no suffix.
        labels: For each file, its class as a position in ``classes``.
        classes: The class names.
        checksum: SHA-256 of the list file, if the videos came from one.
    """

    files: Sequence[str]
    labels: tuple[int, ...]
    classes: tuple[str, ...]
    checksum: str | None = None


def read_video_list(
    path: str | Path,
    classes: ClassSource | None = None,
    first_label: int | None = None,
    *,
    testing: bool = False,
) -> VideoList:
    """Read a list of ``file label`` pairs, or a benchmark's list in its makers' form.

    Args:
        path: The list. For HMDB-51, a pattern such as ``annotations/*_test_split1.txt``.
        classes: Names, a label file, a folder of class folders or a benchmark's name. They may
            be left out if the list gives names, or keeps each class in a folder.
        first_label: The number of the first class. It is asked for when nothing settles it.
        testing: Take the test videos of HMDB-51's lists, which also hold the training videos.
    """
    path = Path(path).expanduser()
    if not isinstance(first_label, int | None):
        raise InputError(f'first_label is {first_label!r}. It must be a whole number or None.')
    known = None if classes is None else read_classes(classes)
    source, listed = read_rows(path, testing), ListedLabels(path)
    texts: list[str] = []
    shared: dict[str, str] = {}

    def files() -> Iterator[str]:
        for line, file, label in source.rows:
            file = file.replace('\\', '/')
            if '://' in file and _URL.match(file):
                raise InputError(
                    f'{path}, line {line}: {file!r} is a URL. Download it, and list the file.'
                )
            folder = file.rpartition('/')[0].rpartition('/')[2]
            if label not in shared:
                if not label:
                    raise InputError(f'{path}, line {line}: {file!r} has no label. Add one.')
                shared[label], listed.lines[label] = label, line
            texts.append(shared[label])
            # With a folder for each video, the pairs would outgrow the list itself.
            if len(listed.folders) < 2 * MAX_CLASSES:
                listed.folders[label, folder] += 1
            yield file

    packed = PackedPaths(files())
    if not packed:
        raise InputError(f'{path} lists no video. Write a line as "clips/a.mp4 3".')
    if known is None:
        names, positions = listed.own_classes(source.labels_are_names)
    else:
        names, positions = (
            known.names,
            listed.positions(known, first_label, source.labels_are_names),
        )
    return VideoList(packed, tuple(map(positions.__getitem__, texts)), names, source.checksum)


def format_video_list(rows: Sequence[tuple[str, str]]) -> str:
    """Return a list's text for pairs of file and class name, with a header only if it needs one.

    Unlike numbers, names keep their meaning when the label file is reordered.
    """
    lines = ''.join(f'{quote(file)}\t{quote(name)}\n' for file, name in rows)
    return lines if all(is_plain_pair(*row) for row in rows) else f'file\tclass_name\n{lines}'
