"""Clocks, flags and tables that the aggregator's and the scan's benchmarks share."""

import argparse
import importlib.util
import time
from collections.abc import Callable, Iterable, Sequence

import torch
from rich import box
from rich.console import Console
from rich.table import Table


def common_flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument('--frames', type=int, default=16, help='T')
    parser.add_argument('--grid', type=int, default=14, help='H and W')
    parser.add_argument('--channels', type=int, default=64, help='C')
    parser.add_argument('--threads', type=int, default=1, help='CPU threads')
    parser.add_argument('--device', default='cpu', help='cpu or cuda')
    return parser


def installed_mixers(device: str) -> list[str]:
    """The other libraries' Mamba blocks that can run here."""
    names = ['transformers', 'mambapy'] + (['mamba-ssm'] if device != 'cpu' else [])
    return [name for name in names if importlib.util.find_spec(name.replace('-', '_'))]


def best_seconds(work: Callable[[], object], flags: argparse.Namespace, budget: float) -> float:
    """Run once, repeat until ``budget`` seconds are spent, and return the shortest time."""
    clock = time.process_time if _one_thread(flags) else time.perf_counter
    times: list[float] = []
    while not times or sum(times) < budget:
        start = clock()
        work()
        if flags.device != 'cpu':
            torch.cuda.synchronize(flags.device)
        times.append(clock() - start)
    return min(times)


def print_table(
    flags: argparse.Namespace, header: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    clock = 'CPU time' if _one_thread(flags) else 'wall time'
    print(
        f'T={flags.frames}, {flags.grid}×{flags.grid}, C={flags.channels}, fp32, {flags.device}, '
        f'threads={flags.threads}, {clock}'
    )
    Console(width=140).print(table)


def _one_thread(flags: argparse.Namespace) -> bool:
    """CPU time ignores other programs' load, but measures speed only for one thread."""
    return flags.device == 'cpu' and flags.threads == 1
