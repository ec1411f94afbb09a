"""Sum up the tests' result files as a table's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean
from typing import Any

from mmovar.research.reproduction.plan import Plan, Request
from mmovar.research.reproduction.tables import ALL, Column, Figure, Table


@dataclass(frozen=True)
class Measurement:
    """Our figure, from a number of runs. ``scored`` is the fewest videos that any run scored."""

    figure: Figure
    scored: int
    listed: int
    runs: int


@dataclass(frozen=True)
class Comparison:
    """A table, our measurements by row's key and column, and what they were made with."""

    table: Table
    ours: dict[tuple[str, Column], Measurement]
    conditions: str


def compare(table: Table, tests: Plan, request: Request) -> Comparison:
    ours: dict[tuple[str, Column], Measurement] = {}
    for (key, dataset, shots), jobs in tests.items():
        results = [job.results() for job in jobs]
        for column in table.columns:
            if (column.dataset, column.shots) == (dataset, shots):
                ours[key, column] = _measure(column, results)
    if (overall := Column(ALL, 'top1')) in table.columns:
        for key in {key for key, _, _ in tests}:
            parts = [ours[key, Column(dataset, 'top1')] for dataset in table.datasets]
            ours[key, overall] = Measurement(
                Figure(fmean(part.figure.value for part in parts)),
                sum(part.scored for part in parts),
                sum(part.listed for part in parts),
                parts[0].runs,
            )
    return Comparison(table, ours, '; '.join(_conditions(table, tests, request)))


def _measure(column: Column, results: Sequence[dict[str, Any]]) -> Measurement:
    def mean(name: str) -> float:
        return fmean(result['metrics'][f'{column.dataset}/{name}'] for result in results)

    def videos(count: str) -> int:
        half = column.figure if column.figure in ('base', 'novel') else None
        return min(
            sum(subset[count] for subset in result['subsets'] if half in (None, subset['name']))
            for result in results
        )

    if column.figure == 'hm':
        figure = Figure(float(harmonic_mean([mean('base'), mean('novel')])))
    else:
        has_splits = f'{column.dataset}/{column.figure}_std' in results[0]['metrics']
        figure = Figure(mean(column.figure), mean(f'{column.figure}_std') if has_splits else None)
    return Measurement(figure, videos('scored'), videos('listed'), len(results))


def _conditions(table: Table, tests: Plan, request: Request) -> Iterator[str]:
    yield f'seeds {" ".join(map(str, request.seeds))}'
    if table.setting == 'base_to_novel':
        yield f'draws {" ".join(map(str, request.draws))}'
    if request.as_published:
        yield f'as published by {request.as_published}'
    for option in request.options:
        yield f'{option.key}={option.text}'
    yield from dict.fromkeys(
        f'an outdated recipe for {key} on {dataset} ({revision.lack})'
        for (key, dataset, _), jobs in tests.items()
        for job in jobs
        for revision in job.outdated
    )
