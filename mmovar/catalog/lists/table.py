"""Rows below a header."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, pairwise, product
from typing import NamedTuple

from mmovar.catalog.names import name_key
from mmovar.catalog.text_file import DELIMITERS, PADDING, TextFile

HEAD_LINES = 20


class Table(NamedTuple):
    """A file, and its header's line."""

    file: TextFile
    line: int
    delimiter: str
    titles: list[str]

    def columns(self, *patterns: str) -> list[int]:
        """Return the columns whose titles match in any spelling, the first pattern's first."""
        pairs = product(patterns, enumerate(map(name_key, self.titles)))
        return list(dict.fromkeys(at for pattern, (at, key) in pairs if re.fullmatch(pattern, key)))

    def use(self, *columns: int | None) -> None:
        """Say which columns are left out, if these are not all."""
        if unused := [repr(title) for at, title in enumerate(self.titles) if at not in columns]:
            self.file.warn(f'left out the column {", ".join(unused)}.', self.line)

    def rows(self) -> Iterator[tuple[int, list[str], str]]:
        """Yield each row's line number, cells and text. Only a filled cell can lack a title."""
        above, spanned, width = [], list[tuple[int, str]](), len(self.titles)
        # Files that were joined have a header at each seam.
        header = r'[\W_]*'.join(['', *re.findall(r'[^\W_]', ''.join(self.titles)), ''])
        is_header = re.compile(header, re.I).fullmatch

        def lines() -> Iterator[str]:
            for number, line in self.file.lines():
                if number < self.line:
                    above.append((number, line))
                elif number > self.line and (spanned or not is_header(line)):
                    spanned.append((number, line))
                    yield f'{line.strip(" ")}\n'

        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                cells = [cell.strip().replace('\n', ' ') for cell in row] + [''] * width
                yield spanned[0][0], cells if any(cells[width:]) else cells[:width], spanned[0][1]
                spanned.clear()
        except csv.Error as error:
            raise self.file.error(f'the quotes are unbalanced ({error}).', spanned[0][0]) from error
        self.file.leave_out(above, 'Rows belong below the header.')


def find_table(file: TextFile, needed: str, other: str, data: str, delimiters: str) -> Table | None:
    """Find a header near the top: a line with the needed title, in which ``data`` is not found.

    It takes two known titles, or failing that, rows below that have as many cells.
    """
    head, fitting = list(islice(file.lines(), HEAD_LINES)), None
    for delimiter, (position, (number, line)) in product(delimiters, enumerate(head)):
        table = Table(file, number, delimiter, _cells(line, delimiter))
        if len(table.titles) > 1 and table.columns(needed) and not re.search(data, line):
            fit = [len(_cells(row, delimiter)) >= len(table.titles) for _, row in head[position:]]
            # A phrase is not a header merely because blanks divide it.
            signs = (len(table.columns(needed, other)) > 1, delimiter != ' ')
            if all(signs):
                return table
            if any(signs) and 2 * sum(fit[1:]) > len(fit[1:]):
                fitting = fitting or table
    return fitting


def table_above(file: TextFile, data: str) -> tuple[Table, int] | None:
    """Find a header of unknown titles above the first row with ``data``, and that cell's column.

    It has as many cells as that row. Beside the data, a lone number can only be a label.
    """
    for (number, line), (_, row) in pairwise(islice(file.lines(), HEAD_LINES)):
        if re.search(data, line):
            break
        for delimiter in DELIMITERS:
            titles, cells = _cells(line, delimiter), _cells(row, delimiter)
            column = next((at for at, cell in enumerate(cells) if re.search(data, cell)), None)
            is_plain = len(cells) == 1 or (len(cells) == 2 and any(map(str.isdigit, cells)))
            are_words = all(re.fullmatch(r'[^\W\d][^/\\]*', title) for title in titles)
            if column is not None and len(titles) == len(cells) and are_words and not is_plain:
                return Table(file, number, delimiter, titles), column
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip(' "') for cell in line.rstrip(PADDING).split(delimiter.strip(' ') or None)]
