"""Measure each method's size, arithmetic, speed and memory, with random weights and no data."""

import argparse
import json
from pathlib import Path

from mmovar.cli.options import add_cfg_options, cfg_options
from mmovar.cli.terminal import note, results_stream
from mmovar.research.demo.methods import TITLES

_PASSES = ['inference', 'training']


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'configs',
        nargs='*',
        metavar='CONFIG',
        help='configs, or methods, which stand for METHOD/hmdb51_b2n '
        f'(default: {" ".join(TITLES)})',
    )
    parser.add_argument(
        '--model',
        help="measure with the encoders of this model, such as siglip, in place of the config's",
    )
    parser.add_argument('--passes', nargs='+', choices=_PASSES, default=_PASSES)
    parser.add_argument(
        '--classes', type=int, metavar='K', help="the vocabulary's size (default: the config's)"
    )
    parser.add_argument(
        '--batch-size',
        type=int,
        metavar='N',
        help="clips at a time (default: the config's on a GPU, and 1 on the CPU)",
    )
    parser.add_argument(
        '--repeats',
        type=int,
        default=3,
        metavar='N',
        help='timed steps; 0 only counts parameters and multiply-adds (default: %(default)s)',
    )
    parser.add_argument('--device', help='cpu or cuda:N (default: a GPU, if there is one)')
    parser.add_argument('--video', type=Path, help='time decoding on this, not a generated video')
    parser.add_argument('--json', action='store_true', help='print the figures as JSON')
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    with results_stream() as stream:
        from mmovar.cli.profile_tables import print_report
        from mmovar.config.loading import load_config
        from mmovar.research.profiling.report import profile

        names = [_config_name(name) for name in arguments.configs or TITLES]
        encoders = {'model.clip.weights': arguments.model} if arguments.model else {}
        report = profile(
            {name: load_config(name, encoders | cfg_options(arguments)) for name in names},
            arguments.passes,
            classes=arguments.classes,
            batch_size=arguments.batch_size,
            repeats=arguments.repeats,
            device=arguments.device,
            video=arguments.video,
            announce=note,
        )
        if arguments.json:
            print(json.dumps(report, indent=2), file=stream)
        else:
            print_report(report, stream)


def _config_name(name: str) -> str:
    method = name.lower().replace('-', '_')
    return f'{method}/hmdb51_b2n' if method in TITLES else name
