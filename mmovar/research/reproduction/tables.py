"""The papers' tables: their published figures, and the config behind each row."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmovar.catalog import get_benchmark
from mmovar.catalog.names import name_key
from mmovar.errors import InputError

ALL = 'all'


@dataclass(frozen=True)
class Column:
    """``top1``, ``top5``, ``base``, ``novel`` or ``hm`` on a benchmark, or the mean over ALL."""

    dataset: str
    figure: str
    shots: int | None = None


@dataclass(frozen=True)
class Figure:
    """An accuracy in percent, with its deviation over the splits if there are several."""

    value: float
    deviation: float | None = None


@dataclass(frozen=True)
class Row:
    """A method in a table.

    Attributes:
        key: Its name on the command line.
        published: The paper's figures.
        config: A packaged config's name, in which ``{dataset}`` is filled in. Without one, the
            row is only quoted.
        num_frames: The table's number of frames, if it isn't the config's.
        beta: The fine-tuned share in mixing with CLIP, if it isn't the config's.
    """

    key: str
    method: str
    published: dict[Column, Figure]
    config: str | None = None
    num_frames: int | None = None
    beta: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Table:
    """A table whose ``setting`` is ``zero_shot``, ``few_shot`` or ``base_to_novel``."""

    name: str
    title: str
    setting: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(each.dataset for each in self.columns if each.dataset != ALL))

    def pick(
        self, rows: Sequence[str] = (), datasets: Sequence[str] = (), shots: Sequence[int] = ()
    ) -> 'Table':
        """Keep only these rows, data sets and shots. Where none is named, keep all."""
        spellings = {name_key(row.key): row.key for row in self.rows}
        keys = self._among('row', [spellings.get(name_key(r), r) for r in rows], spellings.values())
        names = self._among('data set', [get_benchmark(d).name for d in datasets], self.datasets)
        if names == set(self.datasets):
            names.add(ALL)
        known_shots = dict.fromkeys(each.shots for each in self.columns if each.shots)
        counts = {None, *self._among('number of shots', shots, known_shots)}
        return replace(
            self,
            rows=tuple(row for row in self.rows if row.key in keys),
            columns=tuple(c for c in self.columns if c.dataset in names and c.shots in counts),
        )

    def _among(self, kind: str, picked: Sequence[object], known: Collection[object]) -> set[object]:
        for each in picked:
            if each not in known:
                choices = ', '.join(map(str, known)) or 'none'
                raise InputError(f'{self.name} has no {kind} {each!r}. It has {choices}.')
        return set(picked or known)


def load_table(paper: str, number: int) -> Table:
    """Return a table of ``simva`` or ``mlkd-clip``."""
    content = json.loads((Path(__file__).parent / 'papers' / f'{paper}.json').read_bytes())
    name, tables = f"{content['title']}'s Table {number}", content['tables']
    if str(number) not in tables:
        cause = content['without_accuracies'].get(str(number), "doesn't exist")
        raise InputError(f'{name} {cause}. The tables of accuracies are {", ".join(tables)}.')
    table = tables[str(number)]
    parts = [column.split('/') for column in table['columns']]
    columns = tuple(Column(dataset, figure, *map(int, shots)) for dataset, figure, *shots in parts)
    rows = []
    for row in table['rows']:
        printed = zip(columns, row.pop('figures'), strict=True)
        figures = {column: Figure(*map(float, text.split('±'))) for column, text in printed if text}
        rows.append(Row(published=figures, **row))
    return Table(name, table['title'], table['setting'], columns, tuple(rows))
