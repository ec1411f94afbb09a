"""Survive SIGTERM for long enough to finish a step and save."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch.utils.data import DataLoader


class TerminationRequest:
    """Within this context, SIGTERM only sets ``made``, except in :meth:`granted_at_once`."""

    EXIT_STATUS = 128 + signal.SIGTERM

    def __init__(self) -> None:
        self.made = False
        self._at_once = False
        self._previous: Any = None

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._previous = signal.signal(signal.SIGTERM, self._note)

    def __exit__(self, *exception: object) -> None:
        if self._previous is not None:
            signal.signal(signal.SIGTERM, self._previous)

    @contextmanager
    def granted_at_once(self) -> Iterator[None]:
        """Exit as soon as the request is made, during work that has nothing to save."""
        self._at_once = True
        try:
            if self.made:
                self._note()
            yield
        finally:
            self._at_once = False

    def _note(self, *signal_and_frame: object) -> None:
        self.made = True
        if self._at_once:
            raise SystemExit(self.EXIT_STATUS)


def outlive_termination(loader: DataLoader) -> None:
    """Make a loader's workers obey only their parent's SIGTERM.

    Schedulers signal all of a job's processes, and the last step still needs its clips.
    """
    if not hasattr(signal, 'sigwaitinfo'):
        return
    loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
    # Any thread that doesn't block the signal lets it kill the worker, and libraries start threads
    # before `worker_init_fn` runs. So workers are born with it blocked.
    vars(loader)['_get_iterator'] = _sigterm_blocked()(loader._get_iterator)


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start_worker(initialise: Callable[[int], None] | None, worker: int) -> None:
    # A fork server's children don't inherit our mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=_exit_when_parent_asks, daemon=True).start()
    if initialise is not None:
        initialise(worker)


def _exit_when_parent_asks() -> None:
    while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
        pass
    os._exit(0)
