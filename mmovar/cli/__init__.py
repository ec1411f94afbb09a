"""The ``mmovar`` command.

A subcommand is a module with a docstring, ``add_arguments(parser)`` and ``run(arguments)``. It
imports the heavy parts inside ``run``, so that ``--help`` answers at once.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from mmovar import __version__
from mmovar.cli.startup import import_own
from mmovar.cli.terminal import plain_warnings
from mmovar.errors import MmovarError

GROUPS = {
    'Try a model on your videos': ('predict', 'timeline', 'watch', 'explain', 'evaluate'),
    'Search an archive, and share it': ('index', 'search', 'serve'),
    'Make it better': ('adapt', 'split', 'train', 'test', 'config'),
    'Handle checkpoints and stored features': ('export', 'average', 'convert', 'features'),
    'Reproduce the papers': ('prepare', 'reproduce', 'benchmark'),
    'Check your set-up': ('demo', 'doctor', 'gpu-check'),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)

    def safe(message: str) -> str:
        from mmovar.video.addresses import hidden_in

        return hidden_in(message, words)

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            super().error(safe(message))

    parser = Parser(
        'mmovar',
        usage='mmovar [-h] [--version] COMMAND ...',
        description='Open-vocabulary action recognition: name any actions, and find them in video.',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(
        prog='mmovar', metavar='COMMAND', required=True, help=argparse.SUPPRESS
    )
    lines = []
    for title, names in GROUPS.items():
        lines += ['', f'{title}:']
        for name in names:
            command = import_module(f'mmovar.cli.{name.replace("-", "_")}')
            subparser = subparsers.add_parser(name, description=command.__doc__)
            command.add_arguments(subparser)
            subparser.add_argument(
                '--import',
                dest='modules',
                action='append',
                default=[],
                metavar='MODULE',
                help='first import this module or .py file, which registers a part of your own',
            )
            subparser.set_defaults(run=command.run)
            lines.append(f'  {name:<11}{command.__doc__}')
    parser.epilog = '\n'.join(lines[1:])
    if words and words[0] in subparsers.choices:
        # This lets a checkpoint come after an option, as MMAction2's tools do.
        arguments = subparsers.choices[words[0]].parse_intermixed_args(words[1:])
    else:
        arguments = parser.parse_args(words)
    try:
        with plain_warnings():
            for module in arguments.modules:
                import_own(module)
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would fail again when it exits.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        print('\nInterrupted.', file=sys.stderr)
        return 128 + signal.SIGINT
    except (MmovarError, OSError) as error:
        print(safe(f'error: {error}'), file=sys.stderr)
        return 1
