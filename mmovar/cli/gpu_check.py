"""Try everything that uses a GPU, offline, and write a report."""

import argparse
import os
from pathlib import Path

from mmovar.cli.options import count
from mmovar.cli.terminal import note
from mmovar.store.atomic import write_whole

# For starting up, and for writing the report.
_SPARE_SECONDS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        default=Path('work_dirs/gpu_check.md'),
        help='the report, which replaces an earlier one (default: %(default)s)',
    )
    parser.add_argument(
        '--minutes', type=count, default=10, help='the most it may take (default: %(default)s)'
    )


def run(arguments: argparse.Namespace) -> int:
    import torch

    from mmovar.ops.gpu.availability import gpu_problem, why_on_cpu
    from mmovar.research.diagnosis.gpu_check import report, run_stages, stages

    problem = gpu_problem()
    on_gpu = torch.cuda.is_available() and not problem
    if on_gpu:
        heading = f'At full size, on one {torch.cuda.get_device_name(0)}.'
    else:
        heading = f'No GPU was checked: this ran on the CPU, at small size. {why_on_cpu()}'
    first = os.environ.get('CUDA_VISIBLE_DEVICES', '0').split(',')[0]
    os.environ['CUDA_VISIBLE_DEVICES'] = first if on_gpu else ''
    note(heading)
    # Each write leaves a whole report, should the machine go down in the next stage.
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(arguments.output, report(heading, []))
    outcomes = []
    for outcome in run_stages(stages(on_gpu), 60 * arguments.minutes - _SPARE_SECONDS):
        outcomes.append(outcome)
        write_whole(arguments.output, report(heading, outcomes))
        print(f'{outcome.stage.title}: {outcome.verdict} ({outcome.seconds:.0f} s)', flush=True)
    print(f'The report is in {arguments.output}.')
    return 0 if all(outcome.passed for outcome in outcomes) and not problem else 1
