"""Print the report of ``mmovar benchmark``."""

from collections.abc import Iterator
from typing import Any, TextIO

from mmovar.cli.terminal import plain_console, print_table
from mmovar.research.profiling.estimates import USABLE_SHARE
from mmovar.research.profiling.parts import SLOTS
from mmovar.video.durations import spell_duration

_GIB = 2**30
_SUMMARY = '', 'Frames', 'M', 'Params (M)', 'Multiply-adds (G)', 'Clips a second', 'Peak (GiB)'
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
        'random weights\n'.format(**report['setup'], memory=report['setup']['memory_bytes'] / _GIB)
    )
    for result in report['results']:
        _print_parts(stream, result)
        if result['estimates']:
            console.print(_estimates(result), end='\n\n')
    passes = dict.fromkeys(result['pass'] for result in report['results'])
    for kind in passes:
        print_table(stream, kind.title(), _SUMMARY, _summary(report, kind))
    console.print(_LEGEND)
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
    return f'{result["config"]}, {result["pass"]}: {", ".join(facts)}'


def _print_parts(stream: TextIO, result: dict[str, Any]) -> None:
    counts, measured = result['counts'], result['measured']
    columns = {
        'Parameters (M)': (counts['parameters'], 1e6),
        'Multiply-adds (G)': (counts['multiply_adds'], 1e9),
    }
    if measured:
        decoding = dict(decoding=measured['decoding_seconds'] * measured['batch_size'])
        columns['Time (ms)'] = (decoding | measured['seconds'], 1e-3)
        columns['Peak (GiB)'] = (measured['peak_bytes'], _GIB)
    rows = []
    for part in ('decoding', *SLOTS, 'optimizer', 'other'):
        cells = [
            f'{by_part[part] / unit:,.2f}' if part in by_part else ''
            for by_part, unit in columns.values()
        ]
        if set(cells) - {'', '0.00'}:
            rows.append([part.replace('_', ' '), *cells])
    print_table(stream, _heading(result), ['Part', *columns], rows)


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


def _summary(report: dict[str, Any], kind: str) -> Iterator[list[object]]:
    for result in (result for result in report['results'] if result['pass'] == kind):
        counts, measured = result['counts'], result['measured']
        per_clip = sum(n for part, n in counts['multiply_adds'].items() if part != 'text_encoder')
        yield [
            *(result['config'], counts['frames'], counts['volumes'] or ''),
            f'{sum(counts["parameters"].values()) / 1e6:.1f}',
            f'{per_clip / 1e9:.1f}',
            f'{measured["clips_per_second"]:.3g}' if measured else '',
            f'{max(measured["peak_bytes"].values()) / _GIB:.2f}' if measured else '',
        ]
    for row in report['paper']['rows'] if kind == 'inference' else ():
        method, *published = row.values()
        yield [f'{method} (paper)', '', '', *published]
