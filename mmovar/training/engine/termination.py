"""Survive SIGTERM and Ctrl-C for long enough to finish a step and save."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from torch.utils.data import DataLoader

_SIGNALS = {signal.SIGTERM, signal.SIGINT}
_STDERR = 2


class TerminationRequest:
    """Within this context, either signal only sets ``made``, except in :meth:`granted_at_once`.

    A second Ctrl-C doesn't wait.
    """

    def __init__(self) -> None:
        self.made = False
        self.signal = signal.SIGTERM
        self._at_once = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in _SIGNALS}

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def exit(self) -> SystemExit:
        return SystemExit(128 + self.signal)

    @contextmanager
    def granted_at_once(self) -> Iterator[None]:
        """Exit as soon as the request is made, during work that has nothing to save."""
        self._at_once = True
        try:
            if self.made:
                raise self.exit()
            yield
        finally:
            self._at_once = False

    def _note(self, number: int, frame: object) -> None:
        is_second_interrupt = number == self.signal == signal.SIGINT
        self.made, self.signal = True, signal.Signals(number)
        if self._at_once or is_second_interrupt:
            raise self.exit()
        way_out = b' Press Ctrl-C again to quit at once.' * (number == signal.SIGINT)
        # The handler may have cut into the logger or into a print, and the terminal may be gone.
        with suppress(OSError):
            os.write(_STDERR, b'\nSaving after this step.' + way_out + b'\n')


def outlive_termination(loader: DataLoader) -> None:
    """Make a loader's workers obey only their parent's SIGTERM.

    Schedulers and terminals signal all of a job's processes, and the last step needs its clips.
    """
    if not hasattr(signal, 'sigwaitinfo'):
        return
    loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
    # Any thread that doesn't block the signal lets it kill the worker, and libraries start threads
    # before `worker_init_fn` runs. So workers are born with it blocked.
    vars(loader)['_get_iterator'] = _signals_blocked()(loader._get_iterator)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start_worker(initialise: Callable[[int], None] | None, worker: int) -> None:
    # A fork server's children don't inherit our mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    threading.Thread(target=_exit_when_parent_asks, daemon=True).start()
    if initialise is not None:
        initialise(worker)


def _exit_when_parent_asks() -> None:
    while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
        pass
    os._exit(0)
