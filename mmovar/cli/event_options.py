"""The arguments and the table that the commands for events share."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TextIO

from mmovar.cli import model_options
from mmovar.cli.terminal import note, print_table, printable
from mmovar.errors import InputError
from mmovar.tasks.timeline import JUDGING

if TYPE_CHECKING:
    from mmovar.catalog.lists.classes import ClassSource
    from mmovar.tasks.matching import LabelResult
    from mmovar.tasks.predictor import Predictor
    from mmovar.tasks.timeline.judge import Judge


def add_events(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group('events')
    group.add_argument(
        '--events',
        type=Path,
        metavar='FILE',
        help='the intervals in the recordings: video,start,end,label; the rest is background',
    )
    group.add_argument(
        '--within',
        type=float,
        metavar='SECONDS',
        help="count only alarms that start so soon after an event's start",
    )
    return group


def add_window(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        '--window',
        type=float,
        metavar='SECONDS',
        help="about as long as an action; by default the span of the model's clips, or 2",
    )


def add_false_alarms(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        '--false-alarms', type=float, metavar='N', help='choose the threshold for N an hour (1)'
    )


def add_judging(group: argparse._ArgumentGroup, calibrates: bool = False) -> None:
    add_window(group)
    group.add_argument(
        '--step', type=float, metavar='SECONDS', help='between windows; by default a quarter of one'
    )
    group.add_argument(
        '--one-shot', action='store_true', help="don't end windows where the picture seems to cut"
    )
    group.add_argument(
        '--background',
        nargs='+',
        action='extend',
        default=[],
        metavar='LABEL',
        help='what else may be seen; each label is judged against it too',
    )
    group.add_argument('--min-length', type=float, metavar='SECONDS', help='of an event (0.5)')
    bar = group.add_mutually_exclusive_group()
    bar.add_argument(
        '--threshold', type=float, help="the score that starts an event; 0.9, or a fit's own"
    )
    if calibrates:
        bar.add_argument(
            '--calibrate',
            metavar='VIDEO',
            help='take the threshold from this video or folder, which shows none of the labels',
        )
        add_false_alarms(group)


def check_judging(arguments: argparse.Namespace) -> None:
    from mmovar.video.addresses import is_address

    if arguments.false_alarms is not None and arguments.calibrate is None:
        raise InputError('--false-alarms needs footage to count them in. Add --calibrate VIDEO.')
    if any(map(is_address, arguments.background)):
        raise InputError('An address would be a label. Put it before --background.')


def judge_of(
    arguments: argparse.Namespace, labels: 'ClassSource | None', loaded: 'Predictor | None' = None
) -> 'Judge':
    """Load the model, and calibrate it if that is asked for."""
    predictor = loaded or model_options.predictor_of(arguments)
    from mmovar.tasks.timeline.false_alarms import AN_HOUR
    from mmovar.tasks.timeline.finding import calibrate
    from mmovar.tasks.timeline.judge import Judge
    from mmovar.video.source import Source

    judge = Judge(predictor, labels, **model_options.given(arguments, ('descriptions', *JUDGING)))
    if arguments.calibrate is not None:
        videos, fps = model_options.find_all([arguments.calibrate]), vars(arguments).get('fps')
        rate = AN_HOUR if arguments.false_alarms is None else arguments.false_alarms
        threshold = calibrate(judge, [Source(video, fps) for video in videos], rate)
        note(f'Calibrated: --threshold {threshold}')
    return judge


def data_of(
    arguments: argparse.Namespace,
    of_clips: Sequence[str],
    of_events: Sequence[str],
    **reading: bool,
) -> tuple[Any, dict[str, Any]]:
    """Read the clips or the recordings, and return them with the flags that are for their kind."""
    own, other = (of_events, of_clips) if arguments.events else (of_clips, of_events)
    for name in model_options.given(arguments, other):
        way = 'is for clips. Leave out it or' if arguments.events else 'needs'
        raise InputError(f'--{name.replace("_", "-")} {way} --events.')
    settings = model_options.given(arguments, own)
    if not arguments.events:
        return model_options.data_of(arguments, **reading), settings
    from mmovar.tasks.recordings import read_recordings

    flags = model_options.given(arguments, model_options.READING)
    return read_recordings(arguments.data, arguments.events, **flags), settings


def print_results(
    stream: TextIO, recordings: int, seconds: float, rows: Mapping[str, Sequence['LabelResult']]
) -> None:
    first = next(iter(rows.values()))
    print_table(
        stream,
        f'{recordings:,} recordings, {seconds / 60:,.1f} minutes; with 95% intervals',
        ['', *first[0].cells()],
        ([name, *each.cells().values()] for name, results in rows.items() for each in results),
        texts=2,
    )
    for name, results in rows.items() if first[1:] else ():
        mean = fmean(each.average_precision.value for each in results)
        print(printable(f'{name}: the temporal mAP is {100 * mean:.1f}.'), file=stream)
