"""The processes that share the demo's jobs."""

import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, Literal

import torch


class Workers(ProcessPoolExecutor):
    """Processes of one thread each, which are killed if the block that uses them fails.

    They start afresh: importing MMEngine queries CUDA, after which a forked child can't use it.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count, multiprocessing.get_context('spawn'), torch.set_num_threads, (1,))

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # Ctrl-C goes to all of a terminal's processes. Workers start here, and inherit the mask.
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return super().submit(job, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> Literal[False]:
        if kind is not None:
            for process in list(self._processes.values()):
                process.kill()
        self.shutdown()
        return False
