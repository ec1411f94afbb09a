"""Fit a model to your own videos, events or unlabelled footage, in seconds once encoded."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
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
    from mmovar.tasks.adapt.unlabelled import SelfTraining

_OF_EVENTS = 'within', 'window', 'false_alarms'
_OF_WORDS = 'labels', 'labels_file', 'descriptions'
_FITTED = 'mmovar.AdaptedHead', 'mmovar.DetectorHead'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_data(parser)
    model_options.add_words(parser)
    model_options.add_model(parser)
    footage = parser.add_argument_group('without labels')
    footage.add_argument(
        '--unlabelled',
        '--unlabeled',
        action='store_true',
        help='DATA is a video or a folder of videos, of any length: learn from it and --labels',
    )
    footage.add_argument(
        '--labelled',
        '--labeled',
        type=Path,
        metavar='DATA',
        help='learn from these labelled videos too; their classes take the place of --labels',
    )
    model_options.add_labels(parser)
    events = event_options.add_events(parser)
    event_options.add_window(events)
    event_options.add_false_alarms(events)
    model_options.add_fast(parser)
    add_output(parser)
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')


def run(arguments: argparse.Namespace) -> int:
    check_outputs([arguments.output], suffixes.CHECKPOINT)
    if arguments.shortlist is not None:
        raise InputError("--shortlist is for SimVA's volume, which isn't adapted. Leave it out.")
    with results_stream() as stream:
        data, settings, count = (_footage_of if arguments.unlabelled else _labelled_of)(arguments)
        predictor = model_options.predictor_of(arguments)
        if predictor.description.parts['head']['type'] in _FITTED:
            note('This model is adapted already. Its fit is replaced, starting from zero-shot.')
        with progress('Encoding videos', count) as show:
            result: Any = mmovar.adapt(
                data, predictor, words=arguments.words, progress=show, **settings
            )
        for video, cause in result.unreadable.items():
            note(f'error: {video}: {cause} It is left out.')
        if arguments.events:
            report: Any = _print_events
        elif arguments.unlabelled and not arguments.labelled:
            report = _print_shares
            _warn_of_a_weak_fit(result)
        else:
            report = _print_accuracy
            _warn_of_accuracy(result)
        result.save(arguments.output)
        if arguments.json:
            print(json.dumps(result.to_dict(), indent=2), file=stream)
        else:
            which = report(result, stream)
            print(printable(f'Wrote the {which} to {arguments.output}'), file=stream)
    return 1 if result.unreadable else 0


def _labelled_of(arguments: argparse.Namespace) -> tuple[Any, dict[str, Any], int]:
    """Return the data, the settings for its kind, and the number of videos."""
    _refuse(arguments, (*_OF_WORDS, 'labelled'), 'needs --unlabelled')
    if arguments.events:
        _refuse(arguments, ['prompt'], 'is for clips. Leave out it or --events')
    else:
        _refuse(arguments, ['fast'], 'needs --events or --unlabelled')
    data, settings = event_options.data_of(arguments, (), _OF_EVENTS)
    return data, settings, len(data.each if arguments.events else data.groups)


def _footage_of(arguments: argparse.Namespace) -> tuple[Any, dict[str, Any], int]:
    """Likewise, with ``--unlabelled``."""
    from mmovar.tasks.labelled import read_labelled

    _refuse(
        arguments,
        ('events', *_OF_EVENTS),
        'is for labelled recordings. Leave out it or --unlabelled',
    )
    videos = model_options.find_all([str(arguments.data)])
    if arguments.labelled:
        _refuse(arguments, _OF_WORDS, 'is needless, since --labelled has classes. Leave it out')
        reading = model_options.given(arguments, model_options.READING)
        data = read_labelled(arguments.labelled, **reading)
        return videos, dict(unlabelled=True, labelled=data), len(videos) + len(data.groups)
    of_lists = [name for name in model_options.READING if name != 'fps']
    _refuse(arguments, of_lists, 'is for labelled videos. Leave it out, or add --labelled DATA')
    settings = dict(unlabelled=True, labels=model_options.labels_of(arguments))
    return videos, settings | model_options.given(arguments, ('descriptions', 'fps')), len(videos)


def _refuse(arguments: argparse.Namespace, names: Sequence[str], reason: str) -> None:
    for name in model_options.given(arguments, names):
        raise InputError(f'--{name.replace("_", "-")} {reason}.')


def _warn_of_accuracy(result: 'Adaptation') -> None:
    if lone := result.lone_classes:
        note(
            f'warning: {len(lone)} of the classes, such as {lone[0]!r}, have all their videos '
            'in one group. Held out, they leave nothing to learn from, so they count as they '
            'do zero-shot. Add videos from other groups.'
        )


def _warn_of_a_weak_fit(result: 'SelfTraining') -> None:
    from mmovar.tasks.adapt.self_training import BALANCE, WINDOWS_A_CLASS

    kept = f'{result.strength:.0%} of the fit is' if result.adapted else 'no fit is'
    if result.windows < (wanted := WINDOWS_A_CLASS[1] * len(result.classes)):
        note(
            f'warning: these labels need {wanted:,} clips or changing windows, and the footage has '
            f'{result.windows:,}, so {kept} kept. Add footage.'
        )
    elif result.balance < BALANCE[1]:
        note(
            f'warning: the footage seems to show some labels far less than others, so {kept} '
            'kept. Leave out labels that it hardly shows, or label two videos of each class.'
        )


def _print_accuracy(result: 'Adaptation', stream: TextIO) -> str:
    """The totals come last, where a terminal leaves them in view."""
    print_table(
        stream,
        'Each class, zero-shot and adapted',
        ['Class', 'Videos', 'Recall', 'Adapted', 'AUC', 'Adapted'],
        (
            [old.name, old.videos, *_percents(old.recall, new.recall, old.auc, new.auc)]
            for old, new in zip(result.before.classes, result.after.classes, strict=True)
        ),
    )
    rows = {'Zero-shot': result.before, 'Adapted': result.after}.items()
    print_table(
        stream,
        f'{result.videos:,} videos of {len(result.classes):,} classes in {result.groups:,} '
        'groups, each held out in turn; percentages, with 95% intervals',
        ['', 'Top-1', 'Mean class accuracy', 'Mean AUC'],
        [
            *(
                [name, it.top1, it.mean_class_accuracy, *_percents(it.mean_auc)]
                for name, it in rows
            ),
            ['Gain', result.gain],
        ],
    )
    if result.windows:
        return f'adapted model, which also learned from {result.windows:,} unlabelled windows,'
    return 'adapted model' if result.adapted else 'zero-shot model, which is no worse,'


def _print_shares(result: 'SelfTraining', stream: TextIO) -> str:
    print_table(
        stream,
        f'{result.windows:,} windows of {result.videos:,} videos; percentages of the windows',
        ['Label', 'Zero-shot', 'Adapted'],
        ([it.name, *_percents(it.before, it.after)] for it in result.classes),
    )
    changes = f'adapted model, which relabels {result.changed:.0%} of the windows,'
    return changes if result.adapted else 'zero-shot model'


def _percents(*shares: float) -> list[str]:
    return [f'{100 * share:.1f}' for share in shares]


def _print_events(result: 'Detection', stream: TextIO) -> str:
    rows = {'The words': result.before, 'Fitted, held out': result.after}
    event_options.print_results(stream, result.recordings, result.seconds, rows)
    return 'detector'
