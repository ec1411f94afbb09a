"""Find when each action happens in a long video."""

import argparse
from typing import TYPE_CHECKING, TextIO

from mmovar.cli import inference_options as options
from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.options import check_outputs
from mmovar.cli.terminal import note, printable, progress, results_stream
from mmovar.durations import clock

if TYPE_CHECKING:
    from mmovar.inference.timeline import Timeline

_SUFFIXES = ('.json', '.vtt', *options.PICTURE_SUFFIXES)
_NEARLY_SURE = 0.99


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('video', metavar='VIDEO')
    options.add_labels(parser)
    options.add_model(parser)
    options.add_fast(parser)
    parser.add_argument(
        '--window',
        type=float,
        metavar='SECONDS',
        help="about as long as an action; by default the span of the model's clips, or 2",
    )
    parser.add_argument(
        '--step', type=float, metavar='SECONDS', help='between windows; by default a quarter of one'
    )
    parser.add_argument(
        '--one-shot', action='store_true', help="don't end windows where the picture seems to cut"
    )
    none = parser.add_argument_group('none of these')
    none.add_argument(
        '--background',
        nargs='+',
        action='extend',
        default=[],
        metavar='LABEL',
        help='what else may be seen; it competes with the labels, and is not reported',
    )
    bar = none.add_mutually_exclusive_group()
    bar.add_argument('--threshold', type=float, default=0.3, help='the probability to exceed (0.3)')
    bar.add_argument(
        '--calibrate',
        metavar='VIDEO',
        help='set the threshold to reject 95%% of this video, which shows none of the labels',
    )
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')
    options.add_outputs(parser, _SUFFIXES, required=False)
    add_cut(parser)


def run(arguments: argparse.Namespace) -> int:
    from mmovar.video import probe

    labels = options.labels_of(arguments)
    check_outputs(arguments.output, _SUFFIXES)
    check_cut(arguments.cut)
    as_json_too = arguments.json or any(path.suffix.lower() == '.json' for path in arguments.output)
    with results_stream() as stream:
        duration = probe(arguments.video).duration or 0
        scorer = options.load_scorer(arguments)

        from mmovar.inference.timeline import TimelineFinder
        from mmovar.inference.timeline_files import as_json, write_timeline

        finder = TimelineFinder(
            scorer,
            labels,
            descriptions=arguments.descriptions,
            background=arguments.background,
            window=arguments.window,
            step=arguments.step,
            cuts=not arguments.one_shot,
        )
        threshold = arguments.threshold
        if arguments.calibrate is not None:
            threshold = finder.calibrate(arguments.calibrate)
            note(f'Calibrated: --threshold {threshold}')
            if threshold > _NEARLY_SURE:
                note(
                    f'warning: the model is sure that it sees a label in {arguments.calibrate}, so '
                    'little will pass. Name what that video shows with --background.'
                )
        with progress('Watching seconds', duration) as show:
            timeline = finder.find(arguments.video, threshold, show, as_json_too)
        for path in arguments.output:
            write_timeline(timeline, path)
            note(f'Wrote {path}')
        if arguments.json:
            stream.write(as_json(timeline))
        else:
            _print_segments(timeline, stream)
    found = [(label, timeline.video, start, end) for label, start, end, _ in timeline.segments]
    return cut(arguments.cut, found) if arguments.cut else 0


def _print_segments(timeline: 'Timeline', stream: TextIO) -> None:
    for label, start, end, score in timeline.segments:
        print(f'{clock(start)}  {clock(end)}  {score:6.1%}  {printable(label)}', file=stream)
    if not timeline.segments:
        note(
            f'No label exceeds the threshold of {timeline.threshold:.3g}. '
            f'The best score is {max(timeline.best_scores):.3g}.'
        )
