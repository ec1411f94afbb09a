"""Label files: one name a line, numbered names, a table with a header, or JSON."""

import re
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog.limits import MAX_CLASSES, MAX_LABEL_FILE_BYTES
from mmovar.catalog.lists.table import HEAD_LINES, Table, find_table
from mmovar.catalog.names import name_key
from mmovar.catalog.text_file import DELIMITERS, PADDING, TextFile, unquote, whole_number

_NAMES = '(class|label|action|category|display)?name|(class)?names'
_HEADERS = f'{_NAMES}|class(es)?|labels?|actions|categories'
_TITLES = f'{_HEADERS}|action|category|activity'
_IDS = r'(class|label|action|category)?id|(class)?index|idx|number|no|\+'
_TITLE_WORDS = r'\b(classes|labels|categories|actions|(class|label) (list|names)|data ?set)\b|^id\b'
_NUMBER = r'["\']?(?P<id>\d{1,9})(?:\.0+)?["\']?'
_GAP = r'(?: *(?P<mark>[\t,;|])| *:\s| +-\s|[.)]?\s)\s*'
_NUMBERED = (rf'{_NUMBER}{_GAP}(?P<name>\S.*)', rf'(?P<name>.*?\S){_GAP}{_NUMBER}')
_NUMBER_CELL = r'(^|[\t,;|])[ "]*\d+[ "]*($|[\t,;|])'
_DOUBT = 'may be a title or a class. Start a title with "# ". For a class, put "name" above it.'

_Entry = tuple[int | None, str, str | None]
"""A line's number, a name, and the class's number if it has one."""


class Classes(NamedTuple):
    """Class names in the order of their labels, and the first one's number if they had numbers."""

    names: tuple[str, ...]
    first_id: int | None = None


def read_label_file(path: str | Path) -> Classes:
    """Return the names of a label file, and the number that it counts from."""
    file, most = TextFile(path, 'label file', MAX_LABEL_FILE_BYTES), MAX_CLASSES + 2 * HEAD_LINES
    if file.path.suffix.lower() == '.json':
        return _ordered(file, _from_json(file))
    if table := find_table(file, _TITLES, _IDS, _NUMBER_CELL, DELIMITERS):
        return _ordered(file, _from_table(table, most))
    lines = [(number, line.strip(PADDING)) for number, line in islice(file.lines(), most)]
    return _ordered(file, (_numbered(file, lines) or _bare(file, lines)) if lines else [])


def is_title(line: str) -> bool:
    """Tell whether a line speaks of the classes, and so is unlikely to be one."""
    return bool(re.search(_TITLE_WORDS, line, re.I) or re.fullmatch(_TITLES, name_key(line)))


def _from_table(table: Table, most: int) -> list[_Entry]:
    rows, width = list(islice(table.rows(), most)), len(table.titles)

    def is_numeric(column: int) -> bool:
        return 2 * sum(whole_number(cells[column]) is not None for _, cells, _ in rows) > len(rows)

    names = min(table.columns('name', _NAMES, 'class', 'label', _TITLES), key=is_numeric)
    others = table.columns('id', _IDS, 'label|class') if width > 2 else range(width)
    ids = next((column for column in others if column != names and is_numeric(column)), None)
    table.use(names, ids)
    if ids is not None and ids not in table.columns(_IDS, _TITLES, ''):
        table.file.warn(f"read the column {table.titles[ids]!r} as the classes' order.", table.line)
    for line, cells, text in rows:
        if len(cells) > width and (names, width) != (1, 2):
            raise table.file.error('there are more cells than titles. Put names in quotes.', line)
        if len(cells) > width:
            cells[names] = text.partition(table.delimiter)[2].strip(PADDING).strip()
    return [(line, cells[names], None if ids is None else cells[ids]) for line, cells, _ in rows]


def _numbered(file: TextFile, lines: list[tuple[int, str]]) -> list[_Entry]:
    """Return the entries if most lines below the titles pair a number with a name."""
    for pattern in map(re.compile, _NUMBERED):
        found = {n: match for n, line in lines if (match := pattern.fullmatch(line))}
        # A number far above the count of classes is a year, or part of a name.
        found = {n: it for n, it in found.items() if it['mark'] or int(it['id']) < len(lines) + 999}
        titles = [(n, line) for n, line in lines[:6] if n < min(found, default=0)]
        strays = [(n, line) for n, line in lines[len(titles) :] if n not in found]
        if len(titles) > 5 or len(strays) >= len(found):
            continue
        # With only a blank between them, a number may be part of the name: "3 point shot".
        if not all(it['mark'] for it in found.values()):
            differ = len({it['name'] for it in found.values()}) > max(1, len(found) / 2)
            if not differ or min(int(it['id']) for it in found.values()) > 1:
                continue
            if len(found) < 4 and titles and not is_title(titles[-1][1]):
                if lines[0][1] == 'name':
                    continue
                raise file.error(f'{lines[0][1]!r} {_DOUBT}', lines[0][0])
        for number, line in strays:
            raise file.error(f'{line!r} is not a number and a name, as other lines are.', number)
        file.leave_out(titles, 'If it is a class, give it a number.')
        return [(number, unquote(it['name']), it['id']) for number, it in found.items()]
    return []


def _bare(file: TextFile, lines: list[tuple[int, str]]) -> list[_Entry]:
    names, first = [unquote(line) for _, line in lines], lines[0][1]
    gaps = [below > above + 1 for (above, _), (below, _) in pairwise(lines)]
    stands_apart = first[0].isupper() and ' ' in first and gaps[:2] == [True, False]
    has_title = is_title(names[0]) or stands_apart
    is_phrase = has_title and not re.fullmatch('action|category|activity', name_key(first))
    marked = (re.fullmatch(_HEADERS, name_key(name)) or name.endswith(':') for name in names[:3])
    start = next((position for position, is_marked in enumerate(marked, 1) if is_marked), 0)
    if (has_title and not start) or (start > 1 and not is_phrase and not gaps[start - 2]):
        raise file.error(f'{first!r} {_DOUBT}', lines[0][0])
    if len(lines) == 1 and re.match('[^"].*[,;]', first):
        raise file.error('all names are on one line. Give each its own, or put one in quotes.')
    file.leave_out(lines[:start], 'If it is a class, put "name" above it.')
    return [(line[0], name, None) for line, name in zip(lines[start:], names[start:], strict=True)]


def _from_json(file: TextFile) -> list[_Entry]:
    value = file.json()
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return [(None, name.strip(), None) for name in value]
    if isinstance(value, dict) and all(isinstance(it, str | int | float) for it in value.values()):
        pairs = [(key.strip(), str(item).strip()) for key, item in value.items()]
        by_number = all(whole_number(key) is not None for key, _ in pairs)
        return [(None, item, key) if by_number else (None, key, item) for key, item in pairs]
    raise file.error('expected a list of names, or an object that pairs names with numbers.')


def _ordered(file: TextFile, entries: list[_Entry]) -> Classes:
    if not entries:
        raise file.error('it names no class. Write one name a line.')
    if len(entries) > MAX_CLASSES:
        raise file.error(f'a vocabulary may have at most {MAX_CLASSES:,} classes.')
    seen, by_id = set(), dict[int, _Entry]()
    for position, (line, name, text) in enumerate(entries):
        if not name:
            raise file.error('a class has no name.', line)
        if '\t' in name:
            raise file.error(f'{name!r} has several columns. Title them, as in "id,name".', line)
        if name.casefold() in seen:
            raise file.error(f'the class {name!r} is named twice. Names must differ.', line)
        if (number := position if text is None else whole_number(text)) is None:
            raise file.error(f'{name!r} has {text!r} in place of a number.', line)
        if number in by_id:
            raise file.error(f'two classes have the number {number}.', line)
        seen.add(name.casefold())
        by_id[number] = line, name, text
    ids = sorted(by_id)
    for before, number in pairwise(ids):
        if number != before + 1:
            gap = f'class {number} follows class {before}. Number the classes without gaps.'
            raise file.error(gap, by_id[number][0])
    return Classes(tuple(by_id[n][1] for n in ids), None if entries[0][2] is None else ids[0])
