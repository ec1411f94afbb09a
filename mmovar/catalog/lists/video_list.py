"""Lists of videos with their labels."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.catalog.lists.labels import ListedLabels
from mmovar.catalog.lists.list_formats import read_rows
from mmovar.catalog.lists.paths import PackedPaths
from mmovar.catalog.text_file import error_at
from mmovar.errors import InputError
from mmovar.store.tables import as_written
from mmovar.video.source import split_segment

_URL = re.compile(r'[A-Za-z][A-Za-z0-9+.:-]+://')


@dataclass(frozen=True)
class VideoList:
    """Videos and their classes.

    Attributes:
        files: As listed, with forward slashes. Kinetics' and SSv2's own lists give no suffix.
            A segment is ``PATH#t=START,END``, in seconds.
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
    columns: str | None = None,
    root: Path | None = None,
    overlaps: bool = False,
) -> VideoList:
    """Read a list of ``file label`` pairs, or a benchmark's list in its makers' form.

    Args:
        path: The list. For HMDB-51, a pattern such as ``annotations/*_test_split1.txt``.
        classes: Names, a label file, a folder of class folders or a benchmark's name. They may
            be left out if the list gives names, or keeps each class in a folder.
        first_label: The number of the first class. It is asked for when nothing settles it.
        testing: Take the test videos of HMDB-51's lists, which also hold the training videos.
        columns: Of any other table, as ``video=TITLE,start=TITLE,end=TITLE,label=TITLE``.
        root: Where the videos are, if not beside the list. Label Studio's needs their rates.
        overlaps: Whether the rows are events. One stretch may then have several classes, and
            named labels needn't be among the ``classes``.
    """
    path = Path(path).expanduser()
    if not isinstance(first_label, int | None):
        raise InputError(f'first_label is {first_label!r}. It must be a whole number or None.')
    known = None if classes is None else read_classes(classes)
    source = read_rows(path, testing, known is not None, columns, root or path.parent)
    listed = ListedLabels(path, source.labels_are_names, source.is_tabbed)
    texts, shared = list[str](), dict[str, str]()
    has_segments = False

    def files() -> Iterator[str]:
        nonlocal has_segments
        by_folder = False
        for line, file, label in source.rows:
            file, label = as_written(file).replace('\\', '/').rstrip('/'), as_written(label)
            if '://' in file and _URL.match(file):
                raise error_at(path, line, f'{file!r} is a URL. Download it, and list the file.')
            folder = file.rpartition('/')[0].rpartition('/')[2].strip()
            if not texts:
                by_folder = not label
                listed.are_names |= by_folder
            if by_folder and label:
                raise error_at(path, line, f'{file!r} has a label, but the first has no label.')
            if not file or not (label := folder if by_folder else label):
                raise error_at(path, line, f'{file!r} has no label. Write it as "clips/a.mp4 3".')
            if label not in shared:
                shared[label], listed.lines[label] = label, line
            texts.append(shared[label])
            # With a folder for each video, the pairs would outgrow the list itself.
            if len(listed.folders) < 2 * MAX_CLASSES:
                listed.folders[label, folder] += 1
            has_segments |= '#t=' in file
            yield file

    packed = PackedPaths(files())
    if not packed:
        example = 'a.mp4,62.5,64,falling' if overlaps else 'clips/a.mp4 3'
        raise InputError(f'{path} lists no video. Write a line as "{example}".')
    if overlaps and not all(map(str.isdigit, shared)):
        known = None
    names, positions = listed.settle(known, first_label)
    found = VideoList(packed, tuple(map(positions.__getitem__, texts)), names, source.checksum)
    if has_segments and not overlaps:
        _mention_shared_stretches(path, found)
    return found


def _mention_shared_stretches(path: Path, listed: VideoList) -> None:
    """Actions overlap, so both rows stay. A model answers with one class, though."""
    first: dict[str, int] = {}
    rows = zip(listed.files, listed.labels, strict=True)
    twice = [(it, n) for it, n in rows if split_segment(it)[1] and first.setdefault(it, n) != n]
    if twice:
        file, label = twice[0]
        warnings.warn(
            f'{path}: {len(twice):,} row(s) give a segment a second class, such as {file}, which '
            f'is {listed.classes[first[file]]!r} and {listed.classes[label]!r}. Each row counts '
            'as a video, and only one of them can be answered rightly. To avoid that, keep one.',
            stacklevel=1,
        )
