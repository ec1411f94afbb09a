"""What evaluating and adapting start from: labelled videos, their groups, and their words."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog import VideoList
from mmovar.catalog.limits import MAX_LABEL_FILE_BYTES
from mmovar.catalog.lists.classes import ClassSource, is_benchmark
from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.catalog.names import NameIndex
from mmovar.catalog.text_file import TextFile
from mmovar.errors import InputError
from mmovar.tasks.look_alikes import joined_groups
from mmovar.video.files import StrPath
from mmovar.video.source import Source

Words = Mapping[str, str] | Sequence[str]
"""What classes mean: by their names, or as ``CLASS=WORDS`` and JSON files of that."""


class Labelled(NamedTuple):
    """Videos with their paths in full, each one's group, and the labels to ask a model for."""

    videos: VideoList
    groups: list[str]
    labels: ClassSource
    fps: float | None = None

    def sources(self, rows: Iterable[int]) -> list[Source]:
        found = [Source(self.videos.files[row], self.fps) for row in rows]
        return [source.timed() if source.span else source for source in found]


def read_labelled(
    data: StrPath | Labelled,
    *,
    root: StrPath | None = None,
    classes: ClassSource | None = None,
    first_label: int | None = None,
    columns: str | None = None,
    fps: float | None = None,
    group: str | None = None,
    groups: str | Path | None = None,
    empty_classes: bool = False,
) -> Labelled:
    """Read a folder of class folders, or a list. The settings are the flags of ``evaluate``.

    With ``empty_classes``, ``classes`` may name some that have no folder.
    """
    if isinstance(data, Labelled):
        return data
    path = Path(data).expanduser()
    if path.is_dir() and (root is not None or first_label is not None):
        raise InputError(f'--root and --first-label are for a list, and {path} is a folder.')
    folder, listed = (path, None) if path.is_dir() else (Path(root or path.parent), path)
    videos = find_labelled_videos(
        folder, listed, classes, first_label, empty_classes=empty_classes, columns=columns
    )
    # A benchmark's name brings its descriptions along.
    labels = str(classes) if is_benchmark(classes) else videos.classes
    given = video_groups(videos.files, folder, group, groups)
    found = joined_groups(videos.files, videos.labels, given, by_looks=not (group or groups))
    return Labelled(videos, found, labels, fps)


def words_of(given: Words, classes: Sequence[str]) -> tuple[str, ...]:
    """Return the words for each class. By default they are its name."""
    index, words = NameIndex(classes), dict[int, str]()
    typed = (pair for item in given for pair in _pairs(item, classes))
    for name, text in given.items() if isinstance(given, Mapping) else typed:
        if (position := index.find(name.strip())) is None:
            raise InputError(f'--words: there is no class {name!r}.{index.suggestion(name)}')
        if not (isinstance(text, str) and text.strip()):
            raise InputError(f'--words: {name!r} has {text!r}. Give it one text.')
        if position in words:
            raise InputError(f'--words: {name!r} is given words twice. Keep one wording.')
        words[position] = text.strip()
    worded = tuple(words.get(position, name) for position, name in enumerate(classes))
    owners: dict[str, str] = {}
    for name, text in zip(classes, worded, strict=True):
        if (other := owners.setdefault(text, name)) != name:
            raise InputError(f'--words: {other!r} and {name!r} both mean {text!r}. Change one.')
    return worded


def _pairs(item: str, classes: Sequence[str]) -> list[tuple[str, object]]:
    # A class's name may hold an equals sign itself.
    if named := [name for name in classes if item.startswith(f'{name}=')]:
        name = max(named, key=len)
        return [(name, item[len(name) + 1 :])]
    if item.lower().endswith('.json'):
        table = TextFile(item, 'JSON file', MAX_LABEL_FILE_BYTES).json()
        if not isinstance(table, dict):
            raise InputError(f'{item}: expected an object from class name to words.')
        return list(table.items())
    name, equals, text = item.partition('=')
    if not equals:
        raise InputError(
            f'--words takes CLASS=WORDS or a .json file, not {item!r}. Put several words in '
            'quotes, and DATA before --words.'
        )
    return [(name, text)]
