"""Users' text files: lines and JSON, with errors and warnings that say where."""

import hashlib
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mmovar.catalog.limits import MAX_LINE_CHARACTERS, MAX_LIST_LINES
from mmovar.errors import InputError

DELIMITERS = '\t,;|'
PADDING = DELIMITERS + ' \u00a0\u3000'
_EMPTY_OR_COMMENT = re.compile(r'("?sep=.)?[\s,;|"]*$|\s*#(\s|$)')
_WHOLE_NUMBER = re.compile(r'([+-]?\d{1,18})(?:[.,]0{1,2})?')
_SCIENTIFIC = re.compile(r'\d(\.\d+)?[eE]\+0\d')
_NOT_UTF8 = 'this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).'


def whole_number(text: str) -> int | None:
    """Read ``3``, ``03``, a spreadsheet's ``3.0`` or NumPy's ``3.0e+00``. Else give None."""
    if match := _WHOLE_NUMBER.fullmatch(text):
        return int(match[1])
    return int(float(text)) if _SCIENTIFIC.fullmatch(text) and float(text).is_integer() else None


def unquote(cell: str) -> str:
    """Return a cell without the blanks and the pair of quotes around it."""
    cell = cell.strip()
    is_quoted = re.fullmatch(r'"([^"]|"")*"|\'.*\'|“.*”|‘.*’', cell)
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell


def error_at(path: Path, line: int | None, message: str) -> InputError:
    """Return an error that starts with the place."""
    return InputError(f'{path}{f", line {line}" if line else ""}: {message}')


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
        except OSError as error:
            raise self.error(f"it can't be read ({error.strerror}).") from error
        if line_count > MAX_LIST_LINES:
            raise self.error(f'a {kind} may have at most {MAX_LIST_LINES:,} lines.')
        self.checksum = digest.hexdigest()

    def error(self, message: str, line: int | None = None) -> InputError:
        return error_at(self.path, line, message)

    def warn(self, message: str, line: int | None = None) -> None:
        warnings.warn(str(self.error(message, line)), stacklevel=1)

    def leave_out(self, titles: list[tuple[int, str]], advice: str) -> None:
        """Say which lines, if any, were taken for titles."""
        if titles:
            texts = ', '.join(repr(line.strip(PADDING)) for _, line in titles)
            self.warn(f'left out the title {texts}. {advice}', titles[0][0])

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is neither empty nor a comment, with its number."""
        try:
            with self.path.open(encoding='utf-8-sig') as file:
                read_line = partial(file.readline, MAX_LINE_CHARACTERS + 2)
                for number, line in enumerate(iter(read_line, ''), 1):
                    # Files that were joined carry a byte-order mark at each seam.
                    line = line.removeprefix('\ufeff').removesuffix('\n')
                    if len(line) > MAX_LINE_CHARACTERS:
                        limit = f'a line may have at most {MAX_LINE_CHARACTERS:,} characters.'
                        raise self.error(limit, number)
                    if '\0' in line:
                        raise self.error(_NOT_UTF8)
                    if not _EMPTY_OR_COMMENT.match(line):
                        yield number, line
        except UnicodeDecodeError as error:
            raise self.error(_NOT_UTF8) from error

    def json(self) -> Any:
        """Return the file's JSON value. A key that is given twice is an error."""
        twice = Counter[str]()

        def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(value := dict(pairs)) < len(pairs):
                twice.update(key for key, _ in pairs)
            return value

        try:
            value = json.loads(self.path.read_text('utf-8-sig'), object_pairs_hook=as_dict)
            # An escape can stand for half a character.
            json.dumps(value, ensure_ascii=False).encode(errors='surrogateescape')
        except UnicodeError as error:
            raise self.error(_NOT_UTF8) from error
        except json.JSONDecodeError as error:
            raise self.error(f'this is not valid JSON ({error.msg}).', error.lineno) from error
        except (RecursionError, ValueError) as error:
            raise self.error('the JSON is nested too deeply, or a number is too long.') from error
        if twice:
            raise self.error(f'the key {twice.most_common(1)[0][0]!r} is given twice. Remove one.')
        return value
