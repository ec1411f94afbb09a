"""Fit a model to your own videos or events, in seconds once they are encoded."""

import argparse
import json
from typing import TYPE_CHECKING, Any, TextIO

import mmovar
from mmovar.cli import event_options, model_options
from mmovar.cli.options import add_output
from mmovar.cli.terminal import note, print_table, printable, progress, results_stream
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes

if TYPE_CHECKING:
    from mmovar.tasks.adapt.events import Detection
    from mmovar.tasks.adapt.fitting import Adaptation

_OF_EVENTS = 'within', 'window', 'false_alarms', 'fast'
_FITTED = 'mmovar.AdaptedHead', 'mmovar.DetectorHead'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_data(parser)
    model_options.add_words(parser)
    model_options.add_model(parser)
    events = event_options.add_events(parser)
    event_options.add_window(events)
    event_options.add_false_alarms(events)
    model_options.add_fast(events)
    add_output(parser)
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.output], suffixes.CHECKPOINT)
    if arguments.shortlist is not None:
        raise InputError("--shortlist is for SimVA's volume, which isn't adapted. Leave it out.")
    with results_stream() as stream:
        data, settings = event_options.data_of(arguments, (), _OF_EVENTS)
        settings.pop('fast', None)
        predictor = model_options.predictor_of(arguments)
        if predictor.description.parts['head']['type'] in _FITTED:
            note('This model is adapted already. Its fit is replaced, starting from zero-shot.')
        with progress(
            'Encoding videos', len(data.each if arguments.events else data.groups)
        ) as show:
            result: Any = mmovar.adapt(
                data, predictor, words=arguments.words, progress=show, **settings
            )
        for video, cause in result.unreadable.items():
            note(f'error: {video}: {cause} It is left out.')
        if lone := not arguments.events and result.lone_classes:
            note(
                f'warning: {len(lone)} of the classes, such as {lone[0]!r}, have all their videos '
                'in one group. Held out, they leave nothing to learn from, so they count as they '
                'do zero-shot. Add videos from other groups.'
            )
        result.save(arguments.output)
        if arguments.json:
            print(json.dumps(result.to_dict(), indent=2), file=stream)
        else:
            which = (_print_events if arguments.events else _print_accuracy)(result, stream)
            print(printable(f'Wrote the {which} to {arguments.output}'), file=stream)
    return 1 if result.unreadable else 0


def _print_accuracy(result: 'Adaptation', stream: TextIO) -> str:
    print_table(
        stream,
        f'{result.videos:,} videos of {len(result.classes):,} classes in {result.groups:,} '
        'groups, each held out in turn; percentages, with 95% intervals',
        ['', 'Top-1', 'Mean class accuracy'],
        [
            ['Zero-shot', result.before.top1, result.before.mean_class_accuracy],
            ['Adapted', result.after.top1, result.after.mean_class_accuracy],
            ['Gain', result.gain],
        ],
    )
    return 'adapted model' if result.adapted else 'zero-shot model, which is no worse,'


def _print_events(result: 'Detection', stream: TextIO) -> str:
    rows = {'The words': result.before, 'Fitted, held out': result.after}
    event_options.print_results(stream, result.recordings, result.seconds, rows)
    return 'detector'
