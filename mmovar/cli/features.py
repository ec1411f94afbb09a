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

    from mmovar.features import store

    folder, shelves = str(store.store_folder()), store.usage()
    size = sum(shelf.bytes for shelf in shelves)
    if arguments.clear:
        store.clear()
        print(printable(f'Cleared {decimal(size)} of stored features from {folder}'))
    elif arguments.json:
        listed = [asdict(shelf) for shelf in shelves]
        print(json.dumps(dict(format=1, folder=folder, bytes=size, shelves=listed)))
    else:
        print(printable(f'{decimal(size)} of stored features in {folder}'))
        for shelf in shelves:
            counts = f'{decimal(shelf.bytes):>12} {shelf.entries:>9,} entries'
            print(f'{counts}  {printable(shelf.title)}')
