"""Find and check a benchmark's videos, and write its lists."""

import argparse
import sys
from pathlib import Path

from mmovar.cli.terminal import print_table, progress

_EXAMPLES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    from mmovar.catalog.lists.prepared import LISTS_FOLDER, MANIFEST
    from mmovar.research.preparation.prepare import prepare

    settings = arguments.root, arguments.lists, arguments.transcode, arguments.workers
    doing = 'Transcoding' if arguments.transcode else 'Checking'
    with progress(f'{doing}, in percent', 100) as show:
        report = prepare(arguments.dataset, *settings, show)
    rows = ([name, *(f'{n:,}' for n in counts)] for name, counts in report.lists.items())
    print_table(sys.stdout, 'Videos', ['List', 'Listed', 'Usable', 'Missing', 'Broken'], rows)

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
