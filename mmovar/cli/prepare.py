"""Find and check a benchmark's videos, and write its lists."""

import argparse
from pathlib import Path

_EXAMPLES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument('dataset', metavar='DATASET', help='k400, k600, hmdb51, ucf101 or ssv2')
    parser.add_argument(
        '--root', metavar='DIR', required=True, help='the folder with the videos, at any depth'
    )
    parser.add_argument(
        '--lists', metavar='DIR', help='a copy of the standard lists (default: download them)'
    )
    parser.add_argument(
        '--transcode',
        action='store_true',
        help='write small, quickly seekable copies, and use them',
    )
    parser.add_argument(
        '--workers', metavar='N', type=int, help='videos to open at once (default: cores, up to 16)'
    )


def run(arguments: argparse.Namespace) -> None:
    """Prepare the benchmark, and print what was found."""
    from rich.console import Console
    from rich.progress import track
    from rich.table import Column, Table

    from mmovar.catalog.lists.prepared import LISTS_FOLDER, MANIFEST
    from mmovar.preparation.prepare import prepare

    errors = Console(stderr=True)
    task = 'Transcoding' if arguments.transcode else 'Checking'
    report = prepare(
        arguments.dataset,
        arguments.root,
        arguments.lists,
        arguments.transcode,
        arguments.workers,
        progress=lambda items, total: track(items, task, total, console=errors),
    )

    titles = ('Listed', 'Usable', 'Missing', 'Broken')
    table = Table('List', *(Column(title, justify='right') for title in titles))
    for name, count in report.lists.items():
        usable = count.listed - count.missing - count.broken
        table.add_row(
            name, *(f'{n:,}' for n in (count.listed, usable, count.missing, count.broken))
        )
    Console().print(table)

    root = Path(arguments.root)
    for file in report.missing[:_EXAMPLES]:
        print(f'Missing: {file}')
    for file, cause in list(report.broken.items())[:_EXAMPLES]:
        print(f'Broken: {file}: {cause}')
    if report.missing or report.broken:
        counts = f'{len(report.missing):,} missing and {len(report.broken):,} broken'
        print(f'{root / MANIFEST} names all {counts} videos.')
    for note in report.notes:
        print(note)
    copies = f' {report.copies:,} are read from transcoded copies.' if report.copies else ''
    print(f'Opened {report.opened:,} videos.{copies} The lists are in {root / LISTS_FOLDER}.')
