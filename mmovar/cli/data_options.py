"""The arguments that evaluate and adapt share: labelled videos, their groups, and their words."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmovar.errors import InputError

if TYPE_CHECKING:
    from mmovar.catalog import VideoList


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'data', type=Path, metavar='DATA', help='a folder of class folders, or a list of videos'
    )
    data = parser.add_argument_group('data')
    data.add_argument(
        '--root',
        type=Path,
        metavar='FOLDER',
        help="where a list's paths start; by default, its own",
    )
    data.add_argument(
        '--classes',
        metavar='FILE',
        help="a label file, or a benchmark's name; by default the folders' or the list's names",
    )
    data.add_argument('--first-label', type=int, metavar='N', help="a list's first class's number")
    grouping = data.add_mutually_exclusive_group()
    grouping.add_argument(
        '--group',
        metavar='REGEX',
        help='videos whose paths give the same match are one group, such as a person or a source',
    )
    grouping.add_argument('--groups', type=Path, metavar='FILE', help="a table of videos' groups")


def data_of(
    arguments: argparse.Namespace, empty_classes: bool = False
) -> tuple['VideoList', list[str]]:
    """Return the videos of :func:`add_data`, and the group of each.

    With ``empty_classes``, ``--classes`` may name classes that have no folder.
    """
    from mmovar.catalog.lists.groups import video_groups
    from mmovar.catalog.lists.labelled_videos import find_labelled_videos

    data = arguments.data.expanduser()
    if not data.is_dir():
        root, listed = arguments.root or data.parent, data
    elif arguments.root is None and arguments.first_label is None:
        root, listed = data, None
    else:
        raise InputError(f'--root and --first-label are for a list, and {data} is a folder.')
    videos = find_labelled_videos(
        root, listed, arguments.classes, arguments.first_label, empty_classes=empty_classes
    )
    return videos, video_groups(videos.files, root, arguments.group, arguments.groups)


def add_words(parser: argparse._ActionsContainer, action: str = 'extend') -> None:
    parser.add_argument(
        '--words',
        nargs='+',
        action=action,
        default=[],
        metavar='CLASS=WORDS',
        help='what classes mean, such as fall="lying on the floor", or a JSON file of that',
    )


def words_of(given: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Return the words for each class that one ``--words`` gives. By default they are its name."""
    from mmovar.catalog.names import NameIndex

    index, words = NameIndex(classes), dict[int, str]()
    for name, text in (pair for item in given for pair in _pairs(item, classes)):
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
    from mmovar.catalog.limits import MAX_LABEL_FILE_BYTES
    from mmovar.catalog.text_file import TextFile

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
