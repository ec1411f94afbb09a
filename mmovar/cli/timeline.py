"""Find when each action happens in a long video."""

import argparse
import json

from mmovar.cli import model_options as options
from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.options import add_outputs
from mmovar.cli.terminal import note, print_event, progress, results_stream
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes

_SETTINGS = ('descriptions', 'background', 'window', 'step', 'one_shot', 'threshold', 'calibrate')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('video', metavar='VIDEO')
    options.add_labels(parser)
    options.add_model(parser)
    options.add_fast(parser)
    options.add_fps(parser)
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
        help='what else may be seen; each label is judged against it too',
    )
    bar = none.add_mutually_exclusive_group()
    bar.add_argument('--threshold', type=float, default=0.5, help='the score to exceed (0.5)')
    bar.add_argument(
        '--calibrate',
        metavar='VIDEO',
        help='set the threshold to reject 95%% of this video, which shows none of the labels',
    )
    parser.add_argument('--json', action='store_true', help='print JSON in place of a table')
    add_outputs(parser, suffixes.TIMELINE, required=False)
    add_cut(parser)


def run(arguments: argparse.Namespace) -> int:
    from mmovar.video import probe
    from mmovar.video.source import Source

    labels = options.labels_of(arguments)
    check_outputs(arguments.output, suffixes.TIMELINE)
    check_cut(arguments.cut)
    as_json_too = arguments.json or any(path.suffix.lower() == '.json' for path in arguments.output)
    with results_stream() as stream:
        duration = probe(source := Source(arguments.video, arguments.fps).timed()).duration or 0
        predictor = options.predictor_of(arguments)
        settings = {name: getattr(arguments, name) for name in _SETTINGS}
        with progress('Watching seconds', duration) as show:
            timeline = predictor.timeline(
                source, labels, all_scores=as_json_too, progress=show, **settings
            )
        if arguments.calibrate is not None:
            note(f'Calibrated: --threshold {timeline.threshold}')
        for path in arguments.output:
            timeline.save(path)
            note(f'Wrote {path}')
        if arguments.json:
            print(json.dumps(timeline.to_dict()), file=stream)
        elif not timeline.segments:
            note(
                f'No label exceeds the threshold of {timeline.threshold:.3g}. '
                f'The best score is {max(timeline.best_scores):.3g}.'
            )
        for event in () if arguments.json else timeline.segments:
            print_event(stream, event, f'{event.score:6.1%}  {event.label}')
    return cut(arguments.cut, timeline.segments)
