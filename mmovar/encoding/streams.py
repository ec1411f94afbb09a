"""Working through long sequences in flat memory, and ahead of their reader."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import islice, repeat, takewhile
from threading import Event
from typing import TypeVar

Item = TypeVar('Item')
Result = TypeVar('Result')
THREADS = min(os.cpu_count() or 1, 16)
Progress = Callable[[float], object]
"""It is told the share of the work that is done, from 0 to 1, and may raise to stop it."""


def quietly(share: float) -> None:
    """Show no progress."""


def part_of(progress: Progress, done: int, count: int) -> Progress:
    """Return the progress of the next of ``count`` equal parts, once so many are ``done``."""
    return lambda share: progress((done + share) / count)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of ``size`` items, and then the rest."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int, threads: int = THREADS
) -> Generator[Result, None, None]:
    """Map in threads and in order, with ``ahead`` results waiting and one more for each thread."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead + threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Generator[Item, None, None], ahead: int) -> Generator[Item, None, None]:
    """Make the items in a thread of their own."""
    made = map_ahead(lambda _: list(islice(items, 1)), repeat(None), ahead, threads=1)
    try:
        for (item,) in takewhile(bool, made):
            yield item
    finally:
        made.close()  # If this wait is interrupted, the thread still runs the items.
        items.close()


def side_by_side(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], progress: Progress, lanes: int
) -> Iterator[Result]:
    """Map long jobs in order, ``lanes`` at a time. Each tells its progress, and stops there."""
    if lanes == 1:
        for done, item in enumerate(items):
            yield work(item, part_of(progress, done, len(items)))
        return
    shares, is_over = [0.0] * len(items), Event()

    def run(number: int) -> Result:
        def show(share: float) -> None:
            if is_over.is_set():
                raise CancelledError
            shares[number] = share
            progress(sum(shares) / len(items))

        return work(items[number], show)

    pool = ThreadPoolExecutor(lanes)
    try:
        yield from pool.map(run, range(len(items)))
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)
