"""Write a comparison as Markdown, CSV or LaTeX."""

import csv
import io
import re
from collections.abc import Iterator

from mmovar.research.reproduction.comparison import Comparison
from mmovar.research.reproduction.tables import Column, Figure

_DATASETS = dict(hmdb51='HMDB-51', ucf101='UCF-101', ssv2='SSv2', k600='K600', all='All')
_FIGURES = dict(top1='top-1', top5='top-5', base='base', novel='novel', hm='HM')
_CSV_HEADER = (
    *('table', 'method', 'status', 'dataset', 'shots', 'figure', 'paper', 'paper_std'),
    *('mmovar', 'mmovar_std', 'scored', 'listed', 'runs', 'conditions', 'note'),
)
_LATEX = str.maketrans(
    {sign: f'\\{sign}' for sign in '&%$#_{}'}
    | {'\\': r'\textbackslash{}', '~': r'\textasciitilde{}', '^': r'\textasciicircum{}'}
    | {'<': r'\textless{}', '>': r'\textgreater{}', '|': r'\textbar{}', '±': r'$\pm$', '\n': ' '}
)


def as_markdown(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return re.sub(r'[\\`*_\[\]<>|&$~]', r'\\\g<0>', text).replace('\n', ' ')

    grid = [[escaped(cell) for cell in line] for line in _grid(comparison)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ['-' * width for width in widths])
    lines = ['| ' + ' | '.join(map(str.ljust, line, widths)) + ' |' for line in grid]
    notes = [f'- {escaped(note)}' for note in _notes(comparison)]
    return '\n'.join([f'## {escaped(_caption(comparison))}', '', *lines, '', *notes])


def as_latex(comparison: Comparison) -> str:
    """Return a ``table`` that needs no package."""
    header, *body = _grid(comparison)
    lines = [' & '.join(c.translate(_LATEX) for c in line) + r' \\' for line in [header, *body]]
    return '\n'.join(
        [
            r'\begin{table}',
            r'\caption{' + _caption(comparison).translate(_LATEX) + '}',
            r'\begin{tabular}{ll' + 'r' * (len(header) - 2) + '}',
            *(r'\hline', lines[0], r'\hline', *lines[1:], r'\hline'),
            r'\end{tabular}',
            *(rf'\par {note.translate(_LATEX)}' for note in _notes(comparison)),
            r'\end{table}',
        ]
    )


def as_csv(comparison: Comparison) -> str:
    """Return a line for each figure.

    Users' text comes only after our own words in ``conditions``, so no cell starts a formula.
    """
    table, text = comparison.table, io.StringIO()
    writer = csv.DictWriter(text, _CSV_HEADER, lineterminator='\n')
    writer.writeheader()
    for row in table.rows:
        for column in table.columns:
            line = dict(vars(column), table=table.name, method=row.method, note=row.note)
            line['status'] = 'run' if row.config else 'quoted'
            if paper := row.published.get(column):
                line.update(paper=paper.value, paper_std=paper.deviation)
            if ours := comparison.ours.get((row.key, column)):
                deviation = ours.figure.deviation
                line.update(
                    mmovar=round(ours.figure.value, 2),
                    mmovar_std=deviation and round(deviation, 2),
                    scored=ours.scored,
                    listed=ours.listed,
                    runs=ours.runs,
                    conditions=comparison.conditions,
                )
            writer.writerow(line)
    return text.getvalue().removesuffix('\n')


FORMATS = dict(markdown=as_markdown, csv=as_csv, latex=as_latex)


def _grid(comparison: Comparison) -> Iterator[list[str]]:
    columns = comparison.table.columns
    yield ['Method', 'Source', *map(_heading, columns)]
    for row in comparison.table.rows:
        source = 'paper' if row.config else 'paper, quoted'
        yield [row.method, source, *(_printed(row.published.get(column)) for column in columns)]
        if row.config:
            ours = [comparison.ours[row.key, column] for column in columns]
            yield ['', 'mmovar', *(_printed(each.figure) for each in ours)]
            yield ['', 'scored/listed', *(f'{each.scored}/{each.listed}' for each in ours)]


def _heading(column: Column) -> str:
    dataset = _DATASETS[column.dataset]
    return f'{dataset} {f"K={column.shots}" if column.shots else _FIGURES[column.figure]}'


def _printed(figure: Figure | None) -> str:
    if figure is None:
        return '-'
    return f'{figure.value:.1f}' + (
        '' if figure.deviation is None else f' ± {figure.deviation:.1f}'
    )


def _caption(comparison: Comparison) -> str:
    return f'{comparison.table.name}: {comparison.table.title}'


def _notes(comparison: Comparison) -> Iterator[str]:
    rows = comparison.table.rows
    if comparison.ours:
        yield f"mmovar's figures were made with: {comparison.conditions}"
    if not all(row.config for row in rows):
        yield "A quoted row is of a method that mmovar doesn't have."
    yield from (f'{row.method}: {row.note}' for row in rows if row.note)
