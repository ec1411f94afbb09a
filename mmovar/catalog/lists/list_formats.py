"""Lists with a header, and those of the benchmarks' makers. Each gives rows, as text."""

import csv
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog.limits import MAX_LIST_BYTES
from mmovar.catalog.lists.json_lists import has_json_lines, json_lines, json_rows
from mmovar.catalog.lists.list_lines import SUFFIX, Row, parts, read_lines, segment, with_suffix
from mmovar.catalog.lists.table import HEAD_LINES, Table, find_table, table_above
from mmovar.catalog.names import name_key
from mmovar.catalog.text_file import DELIMITERS, PADDING, TextFile, whole_number
from mmovar.errors import InputError

_FILES = (
    '(file|video|clip)?path', '(video)?file(name)?', '(video|clip)(name)?|framedir',
    'videoid', 'youtubeid', 'folder',
)  # fmt: skip
_NAMES = '(class|label|action)name'
_LABELS = (
    _NAMES, 'label', 'class', 'action|category|activity|labels|target', '(class|label)id',
    'classindex|classes|actions|(action|activity|class|video)(label|class)',
)  # fmt: skip
_TIME = '(t|time|segment|clip|action|event)?({})(ing)?(time|timestamp)?(s|secs?|seconds|hhmmss)?'
_START, _END = _TIME.format('start|begin|from|onset'), _TIME.format('end|stop|to|offset')
# Stretches in other units or words. Left out, they would score the whole video for each row.
_LONE_START = '(frame)?start(frame|ms)?|starttimems'
_ANY_START = '.*(start|begin|onset).*|firstframe|t0|in'
_ANY_END = '.*(end|stop|offset|duration|length).*|lastframe|t1|out'
_COLUMNS = 'video=TITLE,start=TITLE,end=TITLE,label=TITLE'
_NAME_THEM = f'Or name the columns: --columns {_COLUMNS}'
_TOO_MANY_CELLS = 'there are more cells than titles. Put names in quotes.'
_HMDB_FILE = re.compile(r'(?P<action>.+)_test_split(?P<split>\d)\.txt', re.I)


class Rows(NamedTuple):
    """A list's rows, and whether its form says that the labels are names, even if numerals."""

    rows: Iterator[Row]
    checksum: str
    labels_are_names: bool = False
    is_tabbed: bool = False


def read_rows(
    path: Path, testing: bool, has_classes: bool, columns: str | None, root: Path
) -> Rows:
    """Tell the list's form, and start to read it."""
    if path.is_dir() or _HMDB_FILE.fullmatch(path.name):
        return _hmdb(path, testing)
    file = TextFile(path, 'video list', MAX_LIST_BYTES)
    if columns:
        return _named_columns(file, columns)
    if has_json_lines(file):
        return Rows(json_lines(file), file.checksum, labels_are_names=True)
    if path.suffix.lower() == '.json':
        return Rows(json_rows(file, root), file.checksum, labels_are_names=True)
    return read_pairs(file, 'label', _LABELS, may_guess=has_classes)


def _named_columns(file: TextFile, columns: str) -> Rows:
    """Read the first table that has the columns of ``video=TITLE,start=TITLE,…``."""
    first, *parts = re.split(r'(?i)(?:^|,)\s*(video|start|end|label)\s*=', columns)
    titles = {role.lower(): name_key(it) for role, it in zip(parts[::2], parts[1::2], strict=True)}
    roles = ['video', 'label', *['start', 'end'] * bool({'start', 'end'} & titles.keys())]
    if first or 2 * len(roles) != len(parts) or titles.keys() != set(roles):
        raise InputError(f'--columns is {columns!r}. Write {_COLUMNS}, with or without the times.')
    for (number, line), delimiter in product(islice(file.lines(), HEAD_LINES), DELIMITERS):
        table = Table(file, number, delimiter, next(csv.reader([line], delimiter=delimiter)))
        if all(found := [table.columns(re.escape(titles[role])) for role in roles]):
            if twice := [each for each in found if each[1:]]:
                raise file.error(f'two columns are titled {table.titles[twice[0][0]]!r}.', number)
            video, label, *times = (each[0] for each in found)
            return Rows(_rows(table, video, times, [label]), file.checksum)
    raise file.error(f'no header near its top has all the titles of --columns {columns!r}.')


def read_pairs(file: TextFile, title: str, titles: Sequence[str], may_guess: bool) -> Rows:
    """Read videos with a value each, from a column of these titles or perhaps the only other."""
    table = find_table(
        file, '|'.join(_FILES), '|'.join([*titles, _START]), SUFFIX, f'{DELIMITERS} '
    )
    found = (table, table.columns(*_FILES)[0]) if table else table_above(file, SUFFIX)
    if not found and (timed := find_table(file, _START, _END, SUFFIX, DELIMITERS)):
        raise file.error('no column names the video. Add one, titled "video".', timed.line)
    if found is None:
        return Rows(
            read_lines(file), file.checksum, is_tabbed='\t' in next(file.lines(), (0, ''))[1]
        )
    table, video = found
    values = [column for column in table.columns(*titles) if column != video][:1]
    # An offset is an end only if nothing else is.
    ends = table.columns(_TIME.format('end|stop|to'), _END)
    times = table.columns(_TIME.format('start|begin|from'), _START)[:1] + ends[:1]
    odd = table.columns(_ANY_START if table.columns(_ANY_END) else _LONE_START)
    if len(times) < 2 and odd:
        advice = f'To use whole videos, remove {table.titles[odd[0]]!r}. {_NAME_THEM}'
        raise file.error(f'segments need a "start" and an "end", in seconds. {advice}', table.line)
    # Kinetics' clips are already cut, and its times are at most a part of their names.
    if len(times) < 2 or (_is_kinetics(table) and table.columns('youtubeid') != [video]):
        times = []
    if not values:
        values = [at for at, text in enumerate(table.titles) if text and at not in (video, *times)]
        if values and (values[1:] or not may_guess):
            advice = (
                f'If {table.titles[values[0]]!r} is, title it so. If none is, remove the others.'
            )
            more = f' {_NAME_THEM}' * (title == 'label')
            raise file.error(f'no column is titled as the "{title}". {advice}{more}', table.line)
        for column in values:
            file.warn(f'read the column {table.titles[column]!r} as the {title}.', table.line)
    table.use(
        video, *times, *values, *table.columns('score|left|top|right|bottom')
    )  # mmovar's own.
    return Rows(_rows(table, video, times, values), file.checksum, bool(table.columns(_NAMES)))


def _is_kinetics(table: Table) -> bool:
    return len(table.columns('youtubeid', 'timestart', 'timeend')) == 3


def _rows(table: Table, files: int, times: list[int], values: list[int]) -> Iterator[Row]:
    file, width, is_kinetics = table.file, len(table.titles), _is_kinetics(table)
    has_line_form = width == 1 + len(times + values) and times in ([], [1, 2])
    for number, cells, text in table.rows():
        video, span = cells[files], [cells[column] for column in times]
        value = cells[values[0]] if values else ''
        fits = len(cells) == width
        is_odd = has_line_form and not (fits and video and (value or any(span) or not values))
        # A name may hold the separator without quotes, as where there is no header.
        if is_odd and (match := with_suffix(text.strip(PADDING))):
            video, value, _ = parts(file, number, match)
            if (
                not fits
                and table.delimiter != ' '
                and table.delimiter in value
                and value not in cells
            ):
                raise file.error(_TOO_MANY_CELLS, number)
        elif not fits:
            raise file.error(_TOO_MANY_CELLS, number)
        elif not video:
            raise file.error('the row names no file.', number)
        elif is_kinetics:
            if None in (seconds := [whole_number(time) for time in span]):
                raise file.error(f'{span} are not times in whole seconds.', number)
            video += ''.join(f'_{second:06}' for second in seconds)
        elif any(span):
            video = segment(file, number, video, span, table.delimiter)
        if values and not value:
            raise file.error(
                f'{video!r} has no {table.titles[values[0]]}. Add one, or remove the row.', number
            )
        yield number, video, value


def _hmdb(path: Path, testing: bool) -> Rows:
    """Read HMDB-51's files, one for each class, which mark training with 1 and testing with 2."""
    candidates = sorted(path.iterdir() if path.is_dir() else path.parent.glob(path.name))
    found = {each: match for each in candidates if (match := _HMDB_FILE.fullmatch(each.name))}
    if not found:
        raise InputError(f'{path}: there is no such video list. Give the path of a file.')
    if len({match['split'] for match in found.values()}) > 1:
        raise InputError(f'{path} holds several splits. Pick one, as in "*_test_split1.txt".')
    files = {m['action']: TextFile(p, 'video list', MAX_LIST_BYTES) for p, m in found.items()}

    def rows() -> Iterator[Row]:
        for action, file in files.items():
            for number, video, mark in read_lines(file):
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
