"""Write CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

# Where a cell starts, also for a spreadsheet that splits at semicolons, and a formula would.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@])')
_ESCAPE = re.compile(r"""(?:^|(?<=;))'(?=[\s"]*[=+\-@])""")
_UNPRINTABLE = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff]')


def printable(text: str) -> str:
    """Spell out control characters, and the bytes of a file's name that aren't text."""
    return _UNPRINTABLE.sub(lambda letter: ascii(letter[0])[1:-1], text)


def write_rows(stream: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator='\n').writerows(
        [_FORMULA_START.sub("'", printable(it)) if isinstance(it, str) else it for it in row]
        for row in rows
    )


def as_written(cell: str) -> str:
    """Take that apostrophe away."""
    return _ESCAPE.sub('', cell)
