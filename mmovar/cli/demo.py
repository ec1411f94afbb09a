"""Run the whole pipeline in miniature, on generated videos of moving shapes."""

import argparse
import sys
from pathlib import Path

from mmovar.cli.options import add_cfg_options, cfg_options
from mmovar.cli.terminal import note, print_table
from mmovar.research.demo.methods import DEFAULT_METHODS, TITLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument('--all', action='store_true', help='run every method')
    chosen.add_argument('--methods', nargs='+', choices=list(TITLES), default=DEFAULT_METHODS)
    parser.add_argument('--seed', type=int, default=0, help='of the videos, CLIP and training')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/demo'))
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmovar.research.demo.run import run_demo

    methods = [method for method in TITLES if arguments.all or method in arguments.methods]
    results = run_demo(arguments.work_dir, methods, arguments.seed, note, cfg_options(arguments))
    rows = ([TITLES[it], *(f'{score:.1f}' for score in results[it].values())] for it in results)
    print_table(sys.stdout, 'Top-1 accuracy on a toy (%)', ['Method', 'Base', 'Novel', 'HM'], rows)
    print(f'Results and checkpoints are in {arguments.work_dir}.')
