"""Offer a page and an HTTP API, for trying videos, searching an index and watching."""

import argparse
import os
import re
import secrets
import signal
import socket
from pathlib import Path

import mmovar
from mmovar.cli import event_options
from mmovar.cli import model_options as options
from mmovar.cli.options import count
from mmovar.cli.search import add_marks
from mmovar.cli.terminal import note
from mmovar.errors import InputError, require

_TOKEN_VARIABLE = 'MMOVAR_TOKEN'
_TOKEN = re.compile(r'[\w-]{16,}', re.ASCII)
_SECONDS_TO_STOP = 5
_OF_CAMERAS = 'labels', 'labels_file', 'descriptions', 'calibrate', *event_options.JUDGING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_fast(parser)
    parser.add_argument(
        '--index', type=Path, metavar='DIR', help='an index to search; also the default model'
    )
    add_marks(parser)
    parser.add_argument(
        '--watch', nargs='+', action='extend', metavar='SOURCE', help='cameras, as for watch'
    )
    options.add_labels(parser)
    event_options.add_judging(parser.add_argument_group('events on the cameras'), calibrates=True)
    parser.add_argument('--host', default='127.0.0.1', help='the address to listen on')
    parser.add_argument('--port', type=int, default=8000, help='8000; 0 takes a free one')
    parser.add_argument(
        '--allow-host',
        action='append',
        default=[],
        metavar='NAME',
        help='a further name by which the server is reached',
    )
    parser.add_argument(
        '--max-upload', type=count, default=1000, metavar='MB', help='1,000 by default'
    )


def run(arguments: argparse.Namespace) -> None:
    require('serve')
    import uvicorn

    from mmovar.server.guard import is_loopback
    from mmovar.video.live import cameras_of

    host, token = arguments.host, os.environ.get(_TOKEN_VARIABLE) or secrets.token_hex(16)
    is_private = is_loopback(host) and not arguments.allow_host
    if not _TOKEN.fullmatch(token):
        raise InputError(f'{_TOKEN_VARIABLE} needs 16 or more letters and digits, if it is set.')
    if not arguments.watch and (flags := options.given(arguments, _OF_CAMERAS)):
        raise InputError(f'--{next(iter(flags)).replace("_", "-")} is for cameras. Add --watch.')
    event_options.check_judging(arguments)
    cameras = cameras_of(arguments.watch) if arguments.watch else []
    with _bind(host, arguments.port) as listener:
        archive = arguments.index and mmovar.Archive(
            arguments.index, device=arguments.device, marks=arguments.marks
        )
        if archive and arguments.model is None and arguments.clip is None:
            arguments.model = archive.model
        labels = options.labels_of(arguments) if cameras else None
        predictor = options.predictor_of(arguments, keeps_labels=False)
        if archive:
            archive.embed_words_with(predictor)
            archive.search('a person', marks=False)  # It shows now what is wrong.

        from mmovar.server.app import make_app
        from mmovar.server.cameras import Board
        from mmovar.store.marks import Marks
        from mmovar.tasks.search.teaching import Teacher

        board = (
            Board(event_options.judge_of(arguments, labels, predictor), cameras)
            if cameras
            else None
        )
        teacher = (
            Teacher(predictor, Marks(arguments.marks)) if arguments.marks and not archive else None
        )
        names = [*arguments.allow_host, *(() if is_private else (host, socket.gethostname()))]
        app = make_app(
            predictor,
            archive,
            most_upload_bytes=arguments.max_upload * 10**6,
            token=token,
            names=names,
            teacher=teacher,
            board=board,
        )
        shown = socket.gethostname() if host in ('0.0.0.0', '::') else host
        address = f'{f"[{shown}]" if ":" in shown else shown}:{listener.getsockname()[1]}'
        note(f'Open http://{address}/?token={token}  (Ctrl-C stops)')
        settings = uvicorn.Config(
            app, log_level='warning', timeout_graceful_shutdown=_SECONDS_TO_STOP
        )
        # A terminal that closes must leave no uploads behind. Under nohup, it stops nothing.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        uvicorn.Server(settings).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before the model loads, so that a mistake shows at once."""
    try:
        family = socket.AF_INET6 if ':' in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Can't listen there: {error}. Choose another --host or --port."
        ) from error
