"""Users' text files: lines, cells and JSON, with errors that say where."""

import csv
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from mmovar.catalog.limits import MAX_LINE_CHARACTERS, MAX_LIST_LINES
from mmovar.catalog.names import name_key
from mmovar.errors import InputError

DELIMITERS = '\t,;|'
PADDING = DELIMITERS + ' \u00a0\u3000'
_END = ' \n'
_HEADER_DEPTH = 20
_EMPTY_OR_COMMENT = re.compile(r'[\s,;|"]*$|\s*#(\s|$)|sep=.$')
_WHOLE_NUMBER = re.compile(r'([+-]?\d{1,18})(?:[.,]0{1,2})?')
_SCIENTIFIC = re.compile(r'\d(\.\d+)?[eE]\+0\d')


def whole_number(text: str) -> int | None:
    """Read ``3``, ``03``, a spreadsheet's ``3.0`` or NumPy's ``3.0e+00``. Else give None."""
    match = _WHOLE_NUMBER.fullmatch(text)
    if match:
        return int(match[1])
    return int(float(text)) if _SCIENTIFIC.fullmatch(text) and float(text).is_integer() else None


def unquote(cell: str) -> str:
    """Return a cell without the blanks and the pair of quotes around it."""
    cell = cell.strip()
    if len(cell) > 1 and cell[0] + cell[-1] in ('""', "''", '“”', '‘’'):
        inside, mark = cell[1:-1], cell[0]
        if mark != '"' or '"' not in inside.replace('""', ''):
            return inside.replace('""', '"').strip()
    return cell


def quote(cell: str) -> str:
    """Put a cell in quotes if it could be misread without."""
    if re.search(r'^[\s#,;|\'“‘]|[\s,;|\']$|["\t]', cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


@dataclass(frozen=True)
class Header:
    """A row of column titles, each reduced by :func:`name_key`."""

    line: int
    delimiter: str
    titles: list[str]

    def column(self, titles: tuple[str, ...]) -> int | None:
        """Return the position of the first of these titles that the header has."""
        return next((self.titles.index(title) for title in titles if title in self.titles), None)


class TextFile:
    """A UTF-8 file that is known to exist and to be within the limits."""

    def __init__(self, path: str | Path, kind: str, max_bytes: int) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise InputError(f'{path}: there is no such {kind}. Check the path.')
        if self.path.stat().st_size > max_bytes:
            raise self.error(f'a {kind} may have at most {max_bytes // 2**20:,} MiB.')
        digest, line_count = hashlib.sha256(), 0
        try:
            with self.path.open('rb') as file:
                for block in iter(partial(file.read, 2**20), b''):
                    digest.update(block)
                    line_count += max(block.count(b'\n'), block.count(b'\r'))
                    if line_count > MAX_LIST_LINES:
                        raise self.error(f'a {kind} may have at most {MAX_LIST_LINES:,} lines.')
        except OSError as error:
            raise self.error(f"it can't be read ({error.strerror}).") from error
        self.checksum = digest.hexdigest()

    def error(self, message: str, line: int | None = None) -> InputError:
        """Return an error that starts with the place."""
        return InputError(f'{self.path}{f", line {line}" if line else ""}: {message}')

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is neither empty nor a comment, with its number."""
        for number, line in enumerate(self._raw_lines(), 1):
            if not _EMPTY_OR_COMMENT.match(line):
                yield number, line.rstrip('\n')

    def find_header(self, is_wanted: Callable[[Header], bool]) -> Header | None:
        """Return the first row near the top that is a wanted header of two or more columns."""
        for number, line in islice(self.lines(), _HEADER_DEPTH):
            for delimiter in DELIMITERS:
                titles = [name_key(cell) for cell in line.split(delimiter)]
                header = Header(number, delimiter, titles)
                if sum(map(bool, titles)) > 1 and is_wanted(header):
                    return header
        return None

    def rows(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """Yield the cells of each row below the header, at least one for each title."""
        lines = (
            '\n'
            if number <= header.line or _EMPTY_OR_COMMENT.match(line)
            else f'{line.rstrip(_END)}\n'
            for number, line in enumerate(self._raw_lines(), 1)
        )
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        last = 0
        try:
            for row in reader:
                if row and not self._repeats(header, row):
                    padding = [''] * (len(header.titles) - len(row))
                    yield last + 1, [cell.strip().replace('\n', ' ') for cell in row] + padding
                last = reader.line_num
        except csv.Error as error:
            raise self.error(f'the quotes are unbalanced ({error}).', last + 1) from error

    def json(self) -> Any:
        """Return the file's JSON value. A key that is given twice is an error."""
        try:
            return json.loads(self.path.read_text('utf-8-sig'), object_pairs_hook=self._object)
        except UnicodeDecodeError as error:
            raise self._not_utf8() from error
        except json.JSONDecodeError as error:
            raise self.error(f'this is not valid JSON ({error.msg}).', error.lineno) from error

    def _raw_lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding='utf-8-sig') as file:
                read_line = partial(file.readline, MAX_LINE_CHARACTERS + 1)
                for number, line in enumerate(iter(read_line, ''), 1):
                    if len(line) > MAX_LINE_CHARACTERS:
                        limit = f'a line may have at most {MAX_LINE_CHARACTERS:,} characters.'
                        raise self.error(limit, number)
                    if '\0' in line:
                        raise self._not_utf8()
                    # Files that were joined carry a byte-order mark at each seam.
                    yield line.lstrip('\ufeff')
        except UnicodeDecodeError as error:
            raise self._not_utf8() from error

    @staticmethod
    def _repeats(header: Header, row: list[str]) -> bool:
        # The cheap test comes first, because this runs for every row.
        return (
            '.' not in row[0]
            and not row[0].isdigit()
            and name_key(row[0]) == header.titles[0]
            and [name_key(cell) for cell in row] == header.titles
        )

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise self.error(f'the key {repeated!r} is given twice. Remove one.')
        return value

    def _not_utf8(self) -> InputError:
        return self.error('this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).')
