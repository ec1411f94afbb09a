"""Draw where and when a video matches a label."""

import argparse

from mmovar.cli import model_options
from mmovar.cli.options import add_outputs
from mmovar.cli.terminal import note, print_bars, results_stream
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('video', metavar='VIDEO')
    model_options.add_labels(parser)
    model_options.add_model(parser)
    model_options.add_fps(parser)
    parser.add_argument(
        '--top-k', type=int, default=1, choices=range(1, 9), help='draw the best so many labels (1)'
    )
    add_outputs(parser, suffixes.EXPLANATION)


def run(arguments: argparse.Namespace) -> None:
    labels = model_options.labels_of(arguments)
    check_outputs(arguments.output, suffixes.EXPLANATION)
    with results_stream() as stream:
        explanation = model_options.predictor_of(arguments).explain(
            arguments.video,
            labels,
            descriptions=arguments.descriptions,
            top_k=arguments.top_k,
            fps=arguments.fps,
        )
        for path in arguments.output:
            explanation.save(path)
            note(f'Wrote {path}')
        print_bars(stream, arguments.video, explanation.ranking)
