"""Show how large the store of encoded videos is, or clear it."""

import argparse
import json
from dataclasses import asdict

from mmovar.cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument('--clear', action='store_true', help='delete all stored features')
    action.add_argument('--json', action='store_true', help='print one JSON object')


def run(arguments: argparse.Namespace) -> None:
    from rich.filesize import decimal

    from mmovar.store import cache

    folder, caches = str(cache.store_folder()), cache.usage()
    size = sum(each.bytes for each in caches)
    if arguments.clear:
        cache.clear()
        print(printable(f'Cleared {decimal(size)} of stored features from {folder}'))
    elif arguments.json:
        listed = [asdict(each) for each in caches]
        print(json.dumps(dict(format=1, folder=folder, bytes=size, shelves=listed)))
    else:
        print(printable(f'{decimal(size)} of stored features in {folder}'))
        for each in caches:
            counts = f'{decimal(each.bytes):>12} {each.entries:>9,} entries'
            print(f'{counts}  {printable(each.title)}')
