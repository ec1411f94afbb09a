"""Label files: one name a line, numbered names, a table with a header, or JSON."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog.limits import MAX_CLASSES, MAX_LABEL_FILE_BYTES
from mmovar.catalog.names import name_key
from mmovar.catalog.text_file import PADDING, Header, TextFile, quote, unquote, whole_number
from mmovar.errors import InputError

_NAME_TITLES = (
    *('name', 'classname', 'labelname', 'actionname', 'categoryname', 'displayname', 'names'),
    *('classnames', 'class', 'label', 'action', 'category', 'activity'),
    *('classes', 'labels', 'actions', 'categories'),
)
_ID_TITLES = (
    *('id', 'classid', 'labelid', 'actionid', 'categoryid', 'index', 'classindex', 'idx'),
    *('number', 'no', '+', 'label', 'class'),
)
_TITLE_WORDS = re.compile(
    r'\b(class(es)?|labels?|names|list|categories|actions|export(ed)?|report|data ?set)\b', re.I
)
_NUMBER = r'["\']?(?P<id>\d{1,9})(?:\.0+)?["\']?'
_SEPARATOR = r'(?:\s*(?P<mark>[\t,;|])\s*|\s*:\s+|[.)]?\s+)'
_NUMBERED_LINES = (
    re.compile(rf'{_NUMBER}{_SEPARATOR}(?P<name>.+)'),
    re.compile(rf'(?P<name>.+?){_SEPARATOR}{_NUMBER}'),
)
_MAX_TITLE_LINES = 5


class Classes(NamedTuple):
    """Class names in the order of their labels, and the first one's number if they had numbers."""

    names: tuple[str, ...]
    first_id: int | None = None


class _Entry(NamedTuple):
    line: int | None
    name: str
    id: str | None = None


def read_class_names(path: str | Path) -> tuple[str, ...]:
    """Return the names of a label file, in the order of their labels."""
    return read_label_file(path).names


def read_label_file(path: str | Path) -> Classes:
    """Return the names of a label file, and the number that it counts from."""
    file = TextFile(path, 'label file', MAX_LABEL_FILE_BYTES)
    if file.path.suffix.lower() == '.json':
        return _ordered(file, _json_entries(file))
    lines = []
    for number, line in file.lines():
        lines.append((number, line.strip(PADDING)))
        if len(lines) > MAX_CLASSES + _MAX_TITLE_LINES:
            raise file.error(f'a vocabulary may have at most {MAX_CLASSES:,} classes.')
    header = file.find_header(lambda header: _is_header(header, lines))
    if header:
        return _ordered(file, _table_entries(file, header))
    return _ordered(file, _numbered_entries(file, lines) or _plain_entries(file, lines))


def format_label_file(names: Sequence[str]) -> str:
    """Return a label file's text: one name a line, or a table if that could be misread."""
    is_plain = (re.fullmatch(r'[^\W\d]\w*([ -][^\W\d]\w*)*', name) for name in names)
    has_title = (_is_title(name) or name_key(name) in _NAME_TITLES for name in names[:3])
    if all(is_plain) and not any(has_title):
        return ''.join(f'{name}\n' for name in names)
    return 'id\tname\n' + ''.join(f'{i}\t{quote(name)}\n' for i, name in enumerate(names))


def _is_header(header: Header, lines: list[tuple[int, str]]) -> bool:
    if header.column(_NAME_TITLES) is None or any(map(str.isdigit, header.titles)):
        return False
    # A name with a comma in it, such as "cut, label", has no table below it.
    below = [line for number, line in lines[:50] if number > header.line]
    return 2 * sum(header.delimiter in line for line in below) > len(below)


def _table_entries(file: TextFile, header: Header) -> list[_Entry]:
    rows = list(file.rows(header))

    def is_numeric(column: int) -> bool:
        return 2 * sum(whole_number(row[column]) is not None for _, row in rows) > len(rows)

    named = [header.titles.index(title) for title in _NAME_TITLES if title in header.titles]
    names = next((column for column in named if not is_numeric(column)), named[0])
    titled = [header.titles.index(title) for title in _ID_TITLES if title in header.titles]
    ids = next((column for column in titled if column != names and is_numeric(column)), None)
    others = [column for column, title in enumerate(header.titles) if title and column != names]
    if ids is None and len(others) == 1 and is_numeric(others[0]):
        ids = others[0]
    width = max(names, *others) + 1
    entries = []
    for line, row in rows:
        name = row[names]
        if any(row[width:]):
            if (names, width) != (1, 2):
                raise file.error('there are more cells than titles. Put the name in quotes.', line)
            name = f'{header.delimiter} '.join(filter(None, row[1:]))
        entries.append(_Entry(line, name, None if ids is None else row[ids]))
    return entries


def _numbered_entries(file: TextFile, lines: list[tuple[int, str]]) -> list[_Entry]:
    """Return the entries if the lines pair numbers with names, and otherwise none."""
    for pattern in _NUMBERED_LINES:
        matches = {n: match for n, line in lines if (match := pattern.fullmatch(line))}
        # A title may start or end with a year.
        while matches and int(matches[min(matches)]['id']) > len(lines) + 1000:
            del matches[min(matches)]
        if not matches:
            continue
        entries = [_Entry(n, unquote(match['name']), match['id']) for n, match in matches.items()]
        start = min(matches)
        titles = [line for number, line in lines if number < start]
        strays = [(n, line) for n, line in lines if n > start and n not in matches]
        if len(titles) > _MAX_TITLE_LINES or len(strays) >= len(matches):
            continue
        # With only a blank between them, a number may be part of the name: "3 point shot".
        if not all(match['mark'] for match in matches.values()):
            starts_low = min(int(match['id']) for match in matches.values()) <= 1
            differ = len({entry.name for entry in entries}) > max(1, len(entries) / 2)
            if not (starts_low and differ):
                continue
            if len(matches) < 4 and titles and not _is_title(titles[-1]):
                raise _doubt(file, lines[0])
        if strays:
            number, line = strays[0]
            raise file.error(f'{line!r} is not a number and a name, as other lines are.', number)
        return entries
    return []


def _plain_entries(file: TextFile, lines: list[tuple[int, str]]) -> list[_Entry]:
    entries = [_Entry(number, unquote(line)) for number, line in lines]
    for position, entry in enumerate(entries[:3]):
        if name_key(entry.name) in _NAME_TITLES or entry.name.endswith(':'):
            apart = position == 0 or lines[position][0] > lines[position - 1][0] + 1
            if not (apart or _is_title(entries[0].name)):
                raise _doubt(file, lines[0])
            return entries[position + 1 :]
    if entries and (_is_title(entries[0].name) or _stands_apart(lines)):
        raise _doubt(file, lines[0])
    if len(lines) == 1 and re.search('[,;]', entries[0].name) and lines[0][1][0] != '"':
        raise file.error(
            'all names are on one line. Give each its own, or put a single name in quotes.',
            lines[0][0],
        )
    return entries


def _is_title(line: str) -> bool:
    return bool(_TITLE_WORDS.search(line)) or any(
        name_key(word) in ('id', 'name') for word in re.split(r'[\s,;]', line)
    )


def _stands_apart(lines: list[tuple[int, str]]) -> bool:
    """Tell whether the first line is a capitalised phrase above a gap, and no other line is."""
    apart = [
        below > number + 1 and line[0].isupper() and ' ' in line
        for (number, line), (below, _) in pairwise(lines)
    ]
    return len(apart) > 1 and apart[0] and not any(apart[1:])


def _doubt(file: TextFile, numbered_line: tuple[int, str]) -> InputError:
    number, line = numbered_line
    return file.error(
        f'{line!r} may be a title or a class. Start a title with "# ". '
        'If it is a class, add a first line that says "name".',
        number,
    )


def _json_entries(file: TextFile) -> list[_Entry]:
    value = file.json()
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return [_Entry(None, name.strip()) for name in value]
    if isinstance(value, dict) and all(
        isinstance(item, str | int | float) for item in value.values()
    ):
        pairs = [(key.strip(), str(item).strip()) for key, item in value.items()]
        if all(whole_number(key) is not None for key, _ in pairs):
            return [_Entry(None, name, number) for number, name in pairs]
        return [_Entry(None, name, number) for name, number in pairs]
    raise file.error('expected a list of names, or an object that pairs names with numbers.')


def _ordered(file: TextFile, entries: list[_Entry]) -> Classes:
    if not entries:
        raise file.error('it names no class. Write one name a line.')
    if len(entries) > MAX_CLASSES:
        raise file.error(f'a vocabulary may have at most {MAX_CLASSES:,} classes.')
    seen = set()
    for line, name, _ in entries:
        if not name:
            raise file.error('a class has no name.', line)
        if '\t' in name:
            raise file.error(f'{name!r} has several columns. Title them, as in "id,name".', line)
        if name.casefold() in seen:
            raise file.error(f'the class {name!r} is named twice. Names must differ.', line)
        seen.add(name.casefold())
    if entries[0].id is None:
        return Classes(tuple(entry.name for entry in entries))

    by_id: dict[int, _Entry] = {}
    for entry in entries:
        number = whole_number(entry.id or '')
        if number is None:
            raise file.error(f'{entry.name!r} has {entry.id!r} in place of a number.', entry.line)
        if by_id.setdefault(number, entry) is not entry:
            raise file.error(f'two classes have the number {number}.', entry.line)
    first = min(by_id)
    for expected, number in enumerate(sorted(by_id), first):
        if number != expected:
            raise file.error(
                f'class {number} follows class {expected - 1}. Number the classes without gaps.',
                by_id[number].line,
            )
    return Classes(tuple(by_id[number].name for number in sorted(by_id)), first)
