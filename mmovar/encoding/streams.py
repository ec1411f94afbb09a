"""Working through long sequences in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar('Item')
Result = TypeVar('Result')
_MOST_THREADS = 8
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
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Map in threads and in order, with ``ahead`` results waiting and one more for each thread."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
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
