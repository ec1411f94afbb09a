"""Print the report of ``mmovar benchmark``."""

from collections.abc import Sequence
from typing import Any, TextIO

from rich import box
from rich.table import Column, Table

from mmovar.cli.terminal import plain_console, printable
from mmovar.research.profiling.estimates import USABLE_SHARE
from mmovar.research.profiling.parts import SLOTS
from mmovar.video.durations import spell_duration

_GIB = 2**30
_LEGEND = (
    "Multiply-adds are of one clip's forward pass, and M is the number of classes that get a "
    "volume. The text encoder's cover all classes, so the totals leave them out. Clips a second "
    'leave out decoding and, in inference, the text encoder, which runs once. A peak counts all '
    'tensors, weights included.'
)
_PAPER_LEGEND = (
    'Rows marked (paper) are from {source}, and their speeds from an {device}. It calls its counts '
    "GFLOPs; ViFi-CLIP's matches multiply-adds at 16 frames. It gives no M."
)


def print_report(report: dict[str, Any], stream: TextIO) -> None:
    console = plain_console(stream)
    console.print(
        '{device}, {memory:.0f} GiB, threads: {threads}, {clock}, back end: {backend}, '
        'random weights'.format(**report['setup'], memory=report['setup']['memory_bytes'] / _GIB)
    )
    for result in report['results']:
        console.print(f'\n{_heading(result)}', style='bold')
        console.print(_parts_table(result))
        if result['estimates']:
            console.print(_estimates(result))
    passes = dict.fromkeys(result['pass'] for result in report['results'])
    for kind in passes:
        console.print('', _summary_table(report, kind))
    console.print(f'\n{_LEGEND}')
    if 'inference' in passes:
        console.print(_PAPER_LEGEND.format(**report['paper']))


def _heading(result: dict[str, Any]) -> str:
    counts, measured = result['counts'], result['measured']
    facts = [f'{counts["frames"]} frames', f'{counts["classes"]:,} classes']
    if counts['volumes']:
        facts.append(f'M={counts["volumes"]}')
    if result['pass'] == 'training':
        facts.append(f'{counts["trained_parameters"] / 1e6:.1f} M trained')
    if measured:
        facts += [f'batch of {measured["batch_size"]}', measured['precision']]
    return f'{printable(result["config"])}, {result["pass"]}: {", ".join(facts)}'


def _parts_table(result: dict[str, Any]) -> Table:
    counts, measured = result['counts'], result['measured']
    columns = {
        'Parameters (M)': (counts['parameters'], 1e6),
        'Multiply-adds (G)': (counts['multiply_adds'], 1e9),
    }
    if measured:
        decoding = dict(decoding=measured['decoding_seconds'] * measured['batch_size'])
        columns['Time (ms)'] = (decoding | measured['seconds'], 1e-3)
        columns['Peak (GiB)'] = (measured['peak_bytes'], _GIB)
    table = _table('Part', list(columns))
    for part in ('decoding', *SLOTS, 'optimizer', 'other'):
        cells = [
            f'{by_part[part] / unit:,.2f}' if part in by_part else ''
            for by_part, unit in columns.values()
        ]
        if set(cells) - {'', '0.00'}:
            table.add_row(part.replace('_', ' '), *cells)
    return table


def _estimates(result: dict[str, Any]) -> str:
    estimates = result['estimates']
    claims = [f'1,000 videos take {spell_duration(estimates["seconds_per_1000_videos"])}']
    if estimates['clips_that_fit'] is not None:
        claims.insert(
            0, f'{estimates["clips_that_fit"]:,} clips fit in {USABLE_SHARE:.0%} of memory'
        )
    if estimates['training_seconds']:
        claims.append(
            f'the whole run, on {estimates["training_videos"]:,} videos, takes '
            f'{spell_duration(estimates["training_seconds"])}'
        )
    return f'Estimates for this device: {"; ".join(claims)}.'


def _summary_table(report: dict[str, Any], kind: str) -> Table:
    figures = [
        'Frames',
        'M',
        'Params\n(M)',
        'Multiply-\nadds (G)',
        'Clips a\nsecond',
        'Peak\n(GiB)',
    ]
    table = _table(kind.title(), figures)
    for result in (result for result in report['results'] if result['pass'] == kind):
        counts, measured = result['counts'], result['measured']
        per_clip = sum(n for part, n in counts['multiply_adds'].items() if part != 'text_encoder')
        table.add_row(
            printable(result['config']),
            str(counts['frames']),
            str(counts['volumes'] or ''),
            f'{sum(counts["parameters"].values()) / 1e6:.1f}',
            f'{per_clip / 1e9:.1f}',
            f'{measured["clips_per_second"]:.3g}' if measured else '',
            f'{max(measured["peak_bytes"].values()) / _GIB:.2f}' if measured else '',
        )
    if kind == 'inference':
        table.add_row()
        for row in report['paper']['rows']:
            method, *published = row.values()
            table.add_row(f'{method} (paper)', '', '', *map(str, published))
    return table


def _table(first: str, figures: Sequence[str]) -> Table:
    columns = (Column(name, justify='right', overflow='fold') for name in figures)
    return Table(
        Column(first, overflow='fold'),
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
