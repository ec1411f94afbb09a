"""Keep standard output for results, and users' text from acting on the terminal."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from mmovar.store.tables import printable as printable

if TYPE_CHECKING:
    from rich.console import Console

    from mmovar.tasks.results import Event

_BAR_WIDTH = 24
_WIDEST_LINE = 10**6
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def results_stream() -> Iterator[TextIO]:
    """Yield standard output, and send all else, such as MMEngine's log, to standard error."""
    results = sys.stdout
    with redirect_stdout(sys.stderr):
        yield results


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning once, without the place in the code. Several data sets may read a file."""
    say_once = cache(note)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *place, **more: say_once(f'warning: {message}')
        yield


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def plain_console(stream: TextIO) -> 'Console':
    from rich.console import Console

    class PlainConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit with 1, which means a failure.

    return PlainConsole(file=stream, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(doing: str, total: float, *, bar: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done of ``total``, and shows it with the time left.

    It draws a bar on standard error, if ``bar`` is wanted. Off a terminal it prints a plain line
    every ten seconds, so quick work prints nothing.
    """
    if not sys.stderr.isatty():
        yield _progress_lines(doing, total)
        return
    from rich.progress import Progress

    console = plain_console(sys.stderr)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not bar) as bars:
        task = bars.add_task(doing, total=1)
        yield lambda share: bars.update(task, completed=share)


def _progress_lines(doing: str, total: float) -> Callable[[float], None]:
    # The pace is that of the last few lines, since work may begin with what is already stored.
    marks = deque([(monotonic(), 0.0)], maxlen=6)

    def show(share: float) -> None:
        if not (done := share * total):  # Loading a model says nothing of the pace.
            marks.clear()
            marks.append((monotonic(), 0.0))
        now, (since, before) = monotonic(), marks[0]
        if now - marks[-1][0] >= _SECONDS_BETWEEN_LINES and before < done < total:
            left = timedelta(seconds=round((now - since) * (total - done) / (done - before)))
            note(f'{doing}: {done:,.0f} of {total:,.0f}, {left} left')
            marks.append((now, done))

    return show


def print_bars(stream: TextIO, video: str, ranking: Iterable[tuple[str, float]]) -> None:
    console = plain_console(stream)
    full, empty = '#.' if console.options.ascii_only else '█·'
    console.print(printable(video), style='bold', soft_wrap=True)
    for label, score in ranking:
        bar = (full * round(_BAR_WIDTH * score)).ljust(_BAR_WIDTH, empty)
        console.print(f'  {bar} {score:6.1%}  {printable(label)}', soft_wrap=True)


def print_event(stream: TextIO, event: 'Event', text: str) -> None:
    from mmovar.video.durations import clock

    box = f'  at {",".join(f"{share:.2f}" for share in event.box)}' if event.box else ''
    print(f'{clock(event.start)}  {clock(event.end)}  {printable(text)}{box}', file=stream)


def print_table(
    stream: TextIO,
    title: str,
    header: Sequence[str],
    rows: Iterable[Iterable[object]],
    texts: int = 1,
) -> None:
    """Print a table whose first ``texts`` columns are text, and the rest figures, or None."""
    from rich.table import Column, Table

    figures = (Column(name, justify='right') for name in header[texts:])
    table = Table(*header[:texts], *figures, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*('-' if cell is None else printable(str(cell)) for cell in row))
    console = plain_console(stream)
    console.width = _WIDEST_LINE  # A narrower one would cut figures short.
    console.print(printable(title), style='bold')
    console.print(table)
    console.print()
