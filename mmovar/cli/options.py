"""Arguments that several commands share."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from mmovar.cli.terminal import note
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs, replacing

if TYPE_CHECKING:
    from mmengine.config import Config

_STANDARD_OUTPUT = Path('-')
# Commas and brackets in these are no list.
_PATH_KEYS = ('_root', '_dir', '_file', 'load_from', 'start_from', 'clip.weights')
_BLANKS_WITHIN_TEXT = re.compile(r'(?<=[^ ,(\[]) +(?=[^ ,)\]])')


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='override settings of the config, such as train_cfg.max_epochs=3 or data_root=DIR',
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help="a config's path, or a packaged one's name: simva/custom")
    parser.add_argument(
        '--model', metavar='NAME', help='the image-text model to build on: model.clip.weights'
    )
    parser.add_argument('--frames', metavar='N', type=int, help='frames in a clip: num_frames')
    add_cfg_options(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what training and testing both take, as MMAction2's tools name it."""
    add_config_arguments(parser)
    parser.add_argument('--work-dir', help='the folder for logs, checkpoints and results')
    parser.add_argument('--amp', action='store_true', help='use mixed precision, on a CPU too')
    parser.add_argument('--seed', type=int, help='the random seed')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local-rank', '--local_rank', type=int, help=argparse.SUPPRESS)


def cfg_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Parse ``--cfg-options`` as MMEngine does. Doing so late keeps ``--help`` quick."""
    from mmengine.config import DictAction

    options = {}
    for option in arguments.cfg_options:
        key, separator, text = option.partition('=')
        if not separator:
            raise InputError(f'--cfg-options takes KEY=VALUE, not {option!r}. Put it last.')
        if key.endswith(_PATH_KEYS) and text != 'None':
            options[key] = text
        else:
            # MMEngine drops every blank, also those within a name.
            protected = _BLANKS_WITHIN_TEXT.sub(lambda blanks: '\0' * len(blanks[0]), text)
            options[key] = _with_blanks(DictAction._parse_iterable(protected))
    return options


def _with_blanks(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_blanks, value))
    return value.replace('\0', ' ') if isinstance(value, str) else value


def config_options(arguments: argparse.Namespace, **more: Any) -> dict[str, Any]:
    """Return the options that the arguments of :func:`add_config_arguments` stand for."""
    flags = {'model.clip.weights': arguments.model, 'num_frames': arguments.frames, **more}
    given = {key: value for key, value in flags.items() if value is not None}
    return given | cfg_options(arguments)


def run_config(arguments: argparse.Namespace) -> 'Config':
    """Return the config that the arguments of :func:`add_run_arguments` describe."""
    from mmovar.config.loading import load_config

    flags = dict(launcher=arguments.launcher, work_dir=arguments.work_dir)
    options = config_options(arguments, **flags, **{'randomness.seed': arguments.seed})
    return load_config(arguments.config, options)


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('-o', '--output', type=Path, required=True, help='the file to write')


def count(text: str) -> int:
    """An argument's type: a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text!r} is not a whole number of at least 1')
    return int(text)


def add_outputs(
    parser: argparse.ArgumentParser, suffixes: Sequence[str], required: bool = True
) -> None:
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        nargs='+',
        action='extend',
        default=[],
        required=required,
        metavar='FILE',
        help=f'the files to write, each of the kind that its suffix names: {", ".join(suffixes)}',
    )


def add_csv(form: argparse._ActionsContainer) -> None:
    form.add_argument(
        '--csv',
        nargs='?',
        type=Path,
        const=_STANDARD_OUTPUT,
        metavar='FILE',
        help='write a table, to standard output if no file is named',
    )


def check_csv(path: Path | None) -> None:
    if path is not None and path != _STANDARD_OUTPUT:
        check_outputs([path])


@contextmanager
def csv_stream(path: Path | None, stdout: TextIO) -> Iterator[TextIO]:
    if path is None or path == _STANDARD_OUTPUT:
        yield stdout
        return
    # Excel reads UTF-8 only after a byte-order mark.
    with replacing(path) as unfinished, unfinished.open('w', encoding='utf-8-sig') as file:
        yield file
    note(f'Wrote {path}')
