"""Print a line when an event starts or ends on a camera."""

import argparse
import json
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from mmovar.cli import event_options
from mmovar.cli import model_options as options
from mmovar.cli.terminal import results_stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'sources',
        nargs='+',
        metavar='SOURCE',
        help='an rtsp:// or http:// address, /dev/video0, - for a pipe, or a file',
    )
    options.add_labels(parser)
    options.add_model(parser)
    options.add_fast(parser)
    event_options.add_judging(parser.add_argument_group('events'), calibrates=True)
    parser.add_argument('--webhook', metavar='URL', help='post each line there too')
    parser.add_argument('--cut', type=Path, metavar='FOLDER', help='save each event there')
    parser.add_argument(
        '--before', type=float, default=5.0, metavar='SECONDS', help='saved before an event (5)'
    )


def run(arguments: argparse.Namespace) -> int:
    from mmovar.tasks.watch.webhook import Webhook
    from mmovar.video.live import cameras_of

    labels, status = options.labels_of(arguments), 0
    event_options.check_judging(arguments)
    cameras = cameras_of(arguments.sources)
    with results_stream() as stream, ExitStack() as stack:
        webhook = None
        if arguments.webhook is not None:
            webhook = stack.enter_context(closing(Webhook(arguments.webhook)))
        judge = event_options.judge_of(arguments, labels)
        from mmovar.tasks.watch.watching import watch

        stop = stack.enter_context(_stopped_by_signals())
        alerts = watch(judge, cameras, arguments.cut, arguments.before, stop)
        for alert in stack.enter_context(closing(alerts)):
            if webhook:
                webhook.post(alert.to_dict())
            print(json.dumps(alert.to_dict()), file=stream, flush=True)
            status |= alert.event == 'failed'
    return status


@contextmanager
def _stopped_by_signals() -> Iterator[threading.Event]:
    """Ctrl-C and a service manager's stop then end the open events and their clips."""
    stop, kinds = threading.Event(), (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(kind, lambda *_: stop.set()) for kind in kinds]
    try:
        yield stop
    finally:
        for kind, handler in zip(kinds, before, strict=True):
            signal.signal(kind, handler)
