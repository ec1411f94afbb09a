"""Embed the frames of many videos once, so that `search` can find moments in them."""

import argparse
import os
from pathlib import Path

import mmovar
from mmovar.cli.model_options import add_fast
from mmovar.cli.terminal import note, printable, progress, results_stream


def add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--index', type=Path, required=True, metavar='DIR', help="the index's folder"
    )
    parser.add_argument(
        '--model',
        '--checkpoint',
        help="as for predict; by default the index's own, and clip for a new one",
    )
    parser.add_argument('--device', help='such as cpu or cuda:1; by default a GPU, if any')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('paths', nargs='+', metavar='PATH', help='videos, and folders to look in')
    add_index(parser)
    parser.add_argument(
        '--every', type=float, metavar='SECONDS', help='between frames; 1 for a new index'
    )
    add_fast(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = dict(model=arguments.model, every=arguments.every, fast=arguments.fast)
    with results_stream() as stream:
        archive = mmovar.Archive(arguments.index, device=arguments.device or _own_gpu(), **settings)
        with progress('Indexing, in percent', 100) as show:
            update = archive.update(arguments.paths, show)
        for error in update.unreadable:
            note(f'error: {error}')
        counts = f'{update.added:,} added, {update.removed:,} removed'
        skipped = f', {len(update.unreadable):,} unreadable' * bool(update.unreadable)
        ranks = int(os.environ.get('WORLD_SIZE') or os.environ.get('SLURM_NTASKS') or 1)
        whose = ', by this process' * (ranks > 1)
        print(printable(f'Videos in {arguments.index}: {counts}{skipped}{whose}.'), file=stream)
    return int(bool(update.unreadable))


def _own_gpu() -> str | None:
    """Give each of a launcher's ranks another of the machine's GPUs."""
    rank = int(os.environ.get('LOCAL_RANK') or os.environ.get('SLURM_LOCALID') or 0)
    if not rank:
        return None
    import torch

    return f'cuda:{rank % torch.cuda.device_count()}' if torch.cuda.is_available() else None
