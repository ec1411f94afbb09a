"""The ``mmovar`` command.

A subcommand is a module with a docstring, ``add_arguments(parser)`` and ``run(arguments)``. It
imports the heavy parts inside ``run``, so that ``--help`` answers at once.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from mmovar import __version__
from mmovar.errors import MmovarError

COMMANDS = [
    'demo',
    'predict',
    'timeline',
    'explain',
    'export',
    'train',
    'test',
    'reproduce',
    'average',
    'convert',
    'prepare',
    'split',
    'benchmark',
    'doctor',
]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return the exit status."""
    parser = argparse.ArgumentParser('mmovar', description='Open-vocabulary action recognition.')
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for name in COMMANDS:
        command = import_module(f'mmovar.cli.{name}')
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in COMMANDS:
        # This lets a checkpoint come after an option, as MMAction2's tools do.
        arguments = subparsers.choices[words[0]].parse_intermixed_args(words[1:])
    else:
        arguments = parser.parse_args(words)
    try:
        return arguments.run(arguments) or 0
    except (MmovarError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
