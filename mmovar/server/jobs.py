"""Long work, done one job at a time, with progress and cancelling."""

import secrets
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import HTTPException

from mmovar.encoding.streams import Progress
from mmovar.errors import MmovarError
from mmovar.video import VideoError

MOST_WAITING = 16
_MOST_FINISHED = 64

State = Literal['waiting', 'running', 'done', 'failed', 'cancelled']
Work = Callable[[Progress], Any]


class _Cancelled(Exception):
    pass


@dataclass
class Job:
    """Some work on the upload ``owner``."""

    owner: str
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    state: State = 'waiting'
    progress: float = 0.0
    result: Any = None
    error: str | None = None
    ended: Future[None] = field(default_factory=Future)

    @property
    def is_open(self) -> bool:
        return self.state in ('waiting', 'running')


def cause_of(error: MmovarError) -> str:
    """Say what went wrong, without the place of a file on this machine."""
    if isinstance(error, VideoError):
        return f"The video can't be used: {error.cause}"
    return str(error)


class Jobs:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()

    def submit(self, owner: str, work: Work) -> Job:
        with self._lock:
            self.check_room()
            for old in [job for job in self._jobs.values() if not job.is_open][:-_MOST_FINISHED]:
                del self._jobs[old.id]
            job = Job(owner)
            job.ended = self._worker.submit(self._run, job, work)
            self._jobs[job.id] = job
            return job

    def check_room(self) -> None:
        with self._lock:
            if sum(job.is_open for job in self._jobs.values()) >= MOST_WAITING:
                message = f'{MOST_WAITING} jobs are already waiting. Try again in a moment.'
                raise HTTPException(429, message, {'Retry-After': '5'})

    def get(self, job_id: str) -> Job:
        if (job := self._jobs.get(job_id)) is None:
            raise HTTPException(404, 'There is no such job any more. Start it again.')
        return job

    def cancel(self, job: Job) -> None:
        with self._lock:
            if job.is_open:
                job.state = 'cancelled'

    def forget(self, owner: str) -> list[Future[None]]:
        """Cancel and drop an upload's jobs, and return what to wait for until they have stopped."""
        with self._lock:
            own = [job for job in self._jobs.values() if job.owner == owner]
            for job in own:
                self.cancel(self._jobs.pop(job.id))
        return [job.ended for job in own if job.ended.running()]

    def close(self) -> None:
        for job in list(self._jobs.values()):
            self.cancel(job)
        self._worker.shutdown()

    def _run(self, job: Job, work: Work) -> None:
        def advance(state: State, progress: float) -> None:
            with self._lock:
                if not job.is_open:
                    raise _Cancelled
                job.state, job.progress = state, min(progress, 1)

        try:
            advance('running', 0)
            job.result = work(lambda share: advance('running', share))
            advance('done', 1)
        except Exception as error:
            if not job.is_open:
                return
            if isinstance(error, MmovarError):
                job.error = cause_of(error)
            else:
                traceback.print_exc()
                job.error = 'The server failed. Its terminal shows why; please report it.'
            job.state = 'failed'
