"""Draw where and when a video matches a label."""

import argparse

from mmovar.cli import inference_options as options
from mmovar.cli.options import check_outputs
from mmovar.cli.terminal import note, print_bars, results_stream

_SUFFIXES = (*options.PICTURE_SUFFIXES, '.mp4')
_MOST_LABELS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('video', metavar='VIDEO')
    options.add_labels(parser)
    options.add_model(parser)
    parser.add_argument(
        '--top-k',
        type=int,
        default=1,
        choices=range(1, _MOST_LABELS + 1),
        metavar='K',
        help=f'draw the best K labels, at most {_MOST_LABELS} (1)',
    )
    options.add_outputs(parser, _SUFFIXES)


def run(arguments: argparse.Namespace) -> None:
    labels = options.labels_of(arguments)
    check_outputs(arguments.output, _SUFFIXES)
    with results_stream() as stream:
        from mmovar.inference.explanation import Explainer
        from mmovar.inference.explanation_files import write_explanation

        scorer = options.load_scorer(arguments)
        explainer = Explainer(scorer, scorer.clips.read(arguments.video))
        explanation = explainer.explain(labels, arguments.descriptions, arguments.top_k)
        for path in arguments.output:
            write_explanation(explanation, path)
            note(f'Wrote {path}')
        print_bars(stream, arguments.video, explanation.ranking)
