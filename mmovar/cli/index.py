"""Embed the frames of many videos once, so that `search` can find moments in them."""

import argparse
import os
from pathlib import Path

import mmovar
from mmovar.cli.model_options import add_fast, add_fps, add_regions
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
    add_fps(parser)
    add_regions(parser)
    parser.add_argument('--prune', action='store_true', help='drop all videos that are missing')


def run(arguments: argparse.Namespace) -> int:
    settings = {
        name: getattr(arguments, name)
        for name in ('model', 'every', 'fast', 'fps', 'zones', 'zoom')
    }
    with results_stream() as stream:
        archive = mmovar.Archive(arguments.index, device=arguments.device or _own_gpu(), **settings)
        with progress('Indexing, in percent', 100) as show:
            update = archive.update(arguments.paths, show, prune=arguments.prune)
        for error in update.unreadable:
            note(f'error: {error}')
        if update.missing:
            note(
                f'warning: {len(update.missing):,} indexed video(s) are missing, such as '
                f'{update.missing[0]}. They stay, in case a disk is unplugged; --prune drops them.'
            )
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
