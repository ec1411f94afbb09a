"""The forms that a video list comes in. Each gives rows of a file and a label, as text."""

import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog.limits import MAX_LIST_BYTES
from mmovar.catalog.names import name_key
from mmovar.catalog.text_file import PADDING, Header, TextFile, unquote, whole_number
from mmovar.errors import InputError
from mmovar.video import VIDEO_SUFFIXES

Row = tuple[int | None, str, str]
"""The line's number, the file, and the label, which may be empty."""

_FILE_TITLES = (
    *('path', 'filepath', 'videopath', 'file', 'filename', 'videofile', 'video', 'videoname'),
    *('clip', 'clippath', 'clipname', 'videoid', 'youtubeid'),
)
_NAME_TITLES = ('classname', 'labelname', 'actionname')
_LABEL_TITLES = (
    *_NAME_TITLES,
    *('label', 'class', 'action', 'category', 'activity', 'labels', 'target'),
    *('classid', 'labelid', 'classindex'),
)
_FILE = rf'.*\.(?i:{"|".join(suffix[1:] for suffix in sorted(VIDEO_SUFFIXES))})["\'”’]?'
_FILE_FIRST = re.compile(rf'(?P<file>{_FILE})(?P<gap>[\s,;|]+)(?P<label>.+)')
_LABEL_FIRST = re.compile(rf'(?P<label>"[^"]+"|[^/\\\t,;|]+)(?P<gap> *[\t,;|]\s*)(?P<file>{_FILE})')
_FILE_ALONE = re.compile(_FILE)
_OTHER_ENTRY = re.compile(
    r'\S+\.[A-Za-z]\w{1,4}"?[\s,;|]+\S+|\S*(\w\d|[/\\]\w+)"?[\s,;|]+"?\d{1,5}"?'
)
_HMDB_FILE = re.compile(r'(?P<action>.+)_test_split(?P<split>\d)\.txt', re.I)
_SSV2_ANSWER = re.compile(r'(\d+);(\D+)')
_MAX_TITLE_LINES = 20


class Rows(NamedTuple):
    """A list's rows, and whether its form says that the labels are names, even if numerals."""

    rows: Iterator[Row]
    checksum: str
    labels_are_names: bool = False


def read_rows(path: Path, testing: bool) -> Rows:
    """Tell the list's form, and start to read it."""
    if path.is_dir() or _HMDB_FILE.fullmatch(path.name):
        return _hmdb(path, testing)
    file = TextFile(path, 'video list', MAX_LIST_BYTES)
    if path.suffix.lower() == '.json':
        return Rows(_ssv2_json(file), file.checksum, labels_are_names=True)
    header = file.find_header(_is_header)
    if header:
        return Rows(_table(file, header), file.checksum, header.column(_NAME_TITLES) is not None)
    head = [line.strip(PADDING) for _, line in islice(file.lines(), _MAX_TITLE_LINES)]
    if head and all(_SSV2_ANSWER.fullmatch(line) and not _split(line) for line in head):
        return Rows(_ssv2_answers(file), file.checksum, labels_are_names=True)
    if not any(parts[2] for parts in map(_split, head) if parts):
        return Rows(_labelled_by_folder(file), file.checksum, labels_are_names=True)
    return Rows(_pairs(file), file.checksum)


def is_plain_pair(file: str, name: str) -> bool:
    """Tell whether a file and a class name are read as such without a header."""
    is_numeral = whole_number(name) is not None or _has_columns(name, '\t')
    return not is_numeral and _split(f'{file}\t{name}') == (file, '\t', name)


def _is_header(header: Header) -> bool:
    return None not in (header.column(_FILE_TITLES), header.column(_LABEL_TITLES))


def _split(line: str) -> tuple[str, str, str] | None:
    """Return a line's file, separator and label.

    The video's suffix marks the cut, so file names may hold blanks, commas and semicolons.
    """
    if match := _FILE_FIRST.fullmatch(line) or _LABEL_FIRST.fullmatch(line):
        return match['file'], match['gap'], match['label']
    return (line, '', '') if _FILE_ALONE.fullmatch(line) else None


def _pairs(file: TextFile) -> Iterator[Row]:
    titles: list[str] = []
    started = False
    for number, line in file.lines():
        line = line.strip(PADDING)
        if parts := _split(line):
            started = True
            video, gap, cell = parts
            label = unquote(cell)
            if not label.isdigit() and label == cell and _has_columns(label, gap):
                raise file.error(
                    f'{label!r} is more than one label. If these are columns, add a header such '
                    'as "file,label,person". If it is a name, put it in quotes.',
                    number,
                )
            yield number, unquote(video), label
        elif not started and len(titles) < _MAX_TITLE_LINES and not _OTHER_ENTRY.fullmatch(line):
            titles.append(name_key(line))
        elif name_key(line) not in titles:
            raise file.error(
                f'{line!r} names no video file. Write a line as "clips/a.mp4 3", or a comment '
                'as "# text". Files with no video suffix need the header "file,label".',
                number,
            )


def _labelled_by_folder(file: TextFile) -> Iterator[Row]:
    """Read a list of files alone, as UCF-101's test lists are."""
    for number, video, label in _pairs(file):
        yield number, video, label or Path(video.replace('\\', '/')).parent.name


def _has_columns(label: str, gap: str) -> bool:
    # A comma before a blank and a letter is prose, as in SSv2's names.
    prose = re.sub(r', (?=\D)', '', label) if gap != ', ' else label
    return any(mark in prose for mark in gap.replace(' ', '')) or bool(
        re.fullmatch(r'\d+(\s+\d+)+', label)
    )


def _table(file: TextFile, header: Header) -> Iterator[Row]:
    files, labels = header.column(_FILE_TITLES), header.column(_LABEL_TITLES)
    assert files is not None and labels is not None
    times = [header.column((title,)) for title in ('timestart', 'timeend')]
    is_kinetics = header.titles[files] == 'youtubeid' and None not in times
    width = max(column for column, title in enumerate(header.titles) if title) + 1
    for number, row in file.rows(header):
        video, label = row[files], row[labels]
        if any(row[width:]) or not (video and label):
            parts = _split(header.delimiter.join(row).strip(PADDING)) if width == 2 else None
            if parts and not _has_columns(parts[2], parts[1]):
                video, label = unquote(parts[0]), unquote(parts[2])
            elif any(row[width:]):
                raise file.error('there are more cells than titles. Put names in quotes.', number)
            elif not video:
                raise file.error('the row names no file.', number)
        if is_kinetics:
            for second in (row[column] for column in times if column is not None):
                if (value := whole_number(second)) is None:
                    raise file.error(f'{second!r} is not a time in whole seconds.', number)
                video += f'_{value:06}'
        yield number, video, label


def _hmdb(path: Path, testing: bool) -> Rows:
    """Read HMDB-51's files, one for each class, which mark training with 1 and testing with 2."""
    candidates = path.iterdir() if path.is_dir() else path.parent.glob(path.name)
    found = {
        each: match for each in sorted(candidates) if (match := _HMDB_FILE.fullmatch(each.name))
    }
    if not found:
        raise InputError(f'{path}: there is no such video list. Give the path of a file.')
    if len({match['split'] for match in found.values()}) > 1:
        raise InputError(f'{path} holds several splits. Pick one, as in "*_test_split1.txt".')
    files = {m['action']: TextFile(p, 'video list', MAX_LIST_BYTES) for p, m in found.items()}

    def rows() -> Iterator[Row]:
        for action, file in files.items():
            for number, video, mark in _pairs(file):
                if whole_number(mark) not in (0, 1, 2):
                    raise file.error(
                        f"the file is named as HMDB-51's are, but {mark!r} is not 0, 1 or 2. "
                        'If it is an ordinary list, rename it.',
                        number,
                    )
                if whole_number(mark) == (2 if testing else 1):
                    yield None, video, action

    checksum = sha256(b''.join(file.path.read_bytes() for file in files.values())).hexdigest()
    return Rows(rows(), checksum, labels_are_names=True)


def _ssv2_json(file: TextFile) -> Iterator[Row]:
    records = file.json()
    for position, record in enumerate(records if isinstance(records, list) else [None], 1):
        if not (isinstance(record, dict) and record.get('id') and record.get('template')):
            raise file.error(
                f'record {position} lacks an "id" or a "template". A list in JSON must have '
                "SSv2's form, and labels."
            )
        yield None, str(record['id']).strip(), re.sub(r'[][]', '', str(record['template'])).strip()


def _ssv2_answers(file: TextFile) -> Iterator[Row]:
    for number, line in file.lines():
        video, _, label = line.strip().partition(';')
        yield number, video, label
