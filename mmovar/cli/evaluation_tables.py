"""Print the tables of ``mmovar evaluate``."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from mmovar.cli.terminal import plain_console, printable

if TYPE_CHECKING:
    from mmovar.adaptation.evaluation_results import Evaluation, Trial

_WIDEST_LINE = 10**6


def print_tables(evaluation: 'Evaluation', stream: TextIO) -> None:
    """The comparison comes last, where a terminal leaves it in view."""
    wanted = f'Threshold for {evaluation.wanted.measure} {100 * evaluation.wanted.share:g}'
    for trial in evaluation.trials:
        _print_table(
            stream,
            f'{trial.model}, {trial.wording}',
            ['Class'],
            ['Videos', 'Precision', 'Recall', 'AUC', wanted, 'Its precision', 'Its recall'],
            _class_rows(trial),
        )
    _print_table(
        stream,
        f'{len(evaluation.labels):,} videos in {evaluation.groups:,} groups; '
        'percentages, with 95% intervals',
        ['Model', 'Wording'],
        ['Top-1', 'Mean class accuracy', 'Mean AUC', 'Gain on the first'],
        (
            [
                each.model,
                each.wording,
                each.top1,
                each.mean_class_accuracy,
                _percent(each.mean_auc),
                each.gain,
            ]
            for each in evaluation.trials
        ),
    )


def _class_rows(trial: 'Trial') -> Iterable[list[object]]:
    for result in trial.classes:
        shares = map(_percent, (result.precision, result.recall, result.auc))
        row: list[object] = [result.name, result.videos, *shares, None, None, None]
        if found := result.threshold:
            row[-3:] = found.score, _percent(found.precision), _percent(found.recall)
        yield row


def _percent(share: float | None) -> str | None:
    return None if share is None else f'{100 * share:.1f}'


def _print_table(
    stream: TextIO, title: str, texts: list[str], numbers: list[str], rows: Iterable[list[object]]
) -> None:
    from rich.table import Column, Table

    columns = (Column(header, justify='right') for header in numbers)
    table = Table(*texts, *columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*('-' if cell is None else printable(str(cell)) for cell in row))
    console = plain_console(stream)
    console.width = _WIDEST_LINE  # A narrower one would cut figures short.
    console.print(printable(title), style='bold')
    console.print(table)
    console.print()
