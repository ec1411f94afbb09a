"""Divide your own videos into training, validation and test lists."""

import argparse
import inspect

from mmovar.cli.model_options import add_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('root', metavar='DIR', help='a folder of class folders, or the one that --list starts from')
    add(
        '--list',
        dest='video_list',
        metavar='FILE',
        help='divide the videos of this "file label" list',
    )
    add('--classes', metavar='FILE', help="a label file, to name a list's numbers or pick folders")
    add('--first-label', metavar='N', type=int, help="the number that the list's labels count from")
    add_columns(parser)
    add('--out', metavar='DIR', help='where to write (default: DIR/splits)')
    add('--val', metavar='SHARE', type=float, default=0.15, help='for validation (default: 0.15)')
    add('--test', metavar='SHARE', type=float, default=0.15, help='for testing (default: 0.15)')
    add('--group', metavar='REGEX', help='keep videos whose paths give the same match on one side')
    add('--groups', metavar='FILE', help='or take the groups from a table of videos and groups')
    add('--shots', metavar='K', type=int, nargs='+', default=(), help='also write few-shot lists')
    add('--base-to-novel', action='store_true', help='also write base and novel lists')
    add('--seed', metavar='N', type=int, default=0, help='settles every choice (default: 0)')
    add('--overwrite', action='store_true', help='replace earlier lists that differ')


def run(arguments: argparse.Namespace) -> None:
    from mmovar.research.preparation.split import split

    names = inspect.signature(split).parameters
    report = split(**{name: getattr(arguments, name) for name in names})
    for name, count in report.files.items():
        unit = 'classes' if name.endswith('classes.txt') else 'videos'
        print(f'{report.folder / name}: {count:,} {unit}')
    for note in report.notes:
        print(f'Note: {note}')
