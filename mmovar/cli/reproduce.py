"""Run what a paper's table needs, and print our figures beside the paper's."""

import argparse
import sys
from functools import partial
from pathlib import Path

from mmovar.cli.options import add_cfg_options, cfg_options
from mmovar.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('paper', choices=['simva', 'mlkd-clip'], type=_paper)
    parser.add_argument('--table', metavar='N', type=int, required=True, help="the table's number")
    parser.add_argument(
        '--dry-run', action='store_true', help='list the commands and the missing data'
    )
    parser.add_argument('--format', choices=['markdown', 'csv', 'latex'], default='markdown')
    pick = partial(parser.add_argument, nargs='+', action='extend', default=[])
    pick('--rows', metavar='ROW', help='only these rows, such as simva or vifi-clip')
    pick('--datasets', metavar='DATASET', help='only these data sets')
    pick('--shots', type=int, metavar='K', help='in a few-shot table, only these shots')
    pick('--draws', type=int, choices=[1, 2, 3], help='in base-to-novel, only these draws')
    pick('--seeds', type=int, metavar='SEED', help='train with each, and average (default: 0)')
    parser.add_argument('--gpus', metavar='N', type=int, default=1, help='GPUs for each run')
    parser.add_argument(
        '--data-root',
        metavar='DIR',
        type=Path,
        help='the folder that holds hmdb51, ucf101, ssv2, k400 and k600 (default: data)',
    )
    parser.add_argument(
        '--work-dir',
        metavar='DIR',
        type=Path,
        default=Path('work_dirs/reproduce'),
        help='the folder for the runs of all tables (default: %(default)s)',
    )
    parser.add_argument(
        '--as-published',
        choices=['vifi_clip', 'froster'],
        help="restore a lineage's class names, normalisation and flipping",
    )
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmovar.catalog.benchmarks.facts import DRAWS
    from mmovar.research.reproduction.comparison import compare
    from mmovar.research.reproduction.formats import FORMATS
    from mmovar.research.reproduction.plan import Option, Request, jobs_in_order, plan
    from mmovar.research.reproduction.running import as_script, run_jobs
    from mmovar.research.reproduction.tables import load_table

    table = load_table(arguments.paper, arguments.table)
    table = table.pick(arguments.rows, arguments.datasets, arguments.shots)
    if arguments.draws and table.setting != 'base_to_novel':
        raise InputError(f'{table.name} is not base-to-novel, so it has no --draws.')
    request = Request(
        work_dir=arguments.work_dir.expanduser().absolute(),
        seeds=sorted(set(arguments.seeds or [0])),
        draws=sorted(set(arguments.draws or DRAWS)),
        gpus=arguments.gpus,
        as_published=arguments.as_published,
        options=[Option(*option) for option in _options(arguments)],
    )
    tests = plan(table, request)
    if arguments.dry_run:
        print(as_script(jobs_in_order(tests)))
        return
    run_jobs(jobs_in_order(tests), partial(print, file=sys.stderr, flush=True))
    print(FORMATS[arguments.format](compare(table, tests, request)))


def _paper(name: str) -> str:
    return name.lower().replace('_', '-')


def _options(arguments: argparse.Namespace) -> list[tuple[str, str, object]]:
    """Return the key, text and value of each option for the tools, with the data's root first."""
    root = arguments.data_root and str(arguments.data_root.expanduser())
    typed = [*([f'data_root={root}'] if root else []), *arguments.cfg_options]
    values = cfg_options(argparse.Namespace(cfg_options=typed))
    if root and values['data_root'] != root:
        raise InputError('--data-root and --cfg-options data_root differ. Give only one.')
    texts = dict(option.split('=', 1) for option in typed)
    return [(key, text, values[key]) for key, text in texts.items()]
