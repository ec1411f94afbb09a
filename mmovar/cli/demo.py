"""Run the whole pipeline in miniature, on generated videos of moving shapes."""

import argparse
from pathlib import Path

from mmovar.cli.options import add_cfg_options, cfg_options
from mmovar.demo.methods import DEFAULT_METHODS, TITLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument('--all', action='store_true', help='run every method')
    chosen.add_argument('--methods', nargs='+', choices=list(TITLES), default=DEFAULT_METHODS)
    parser.add_argument('--seed', type=int, default=0, help='of the videos, CLIP and training')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/demo'))
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from mmovar.demo.run import run_demo

    methods = [method for method in TITLES if arguments.all or method in arguments.methods]
    progress = Console(stderr=True, markup=False, highlight=False, log_path=False)
    results = run_demo(
        arguments.work_dir, methods, arguments.seed, progress.log, cfg_options(arguments)
    )
    headers = (Column(name, justify='right') for name in ('Base', 'Novel', 'HM'))
    table = Table('Method', *headers, title='Top-1 accuracy on a toy (%)')
    for method, scores in results.items():
        table.add_row(TITLES[method], *(f'{score:.1f}' for score in scores.values()))
    Console().print(table)
    print(f'Results and checkpoints are in {arguments.work_dir}.')
