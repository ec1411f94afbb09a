"""Long work, with progress and cancelling."""

import asyncio
import secrets
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from mmovar.encoding.streams import Progress
from mmovar.errors import MmovarError
from mmovar.server.failures import failure_of

MOST_WAITING = 16
_MOST_FINISHED, _SECONDS_BETWEEN_LOOKS = 64, 0.3

State = Literal['waiting', 'running', 'done', 'failed', 'cancelled']
Work = Callable[[Progress], Any]


class _Cancelled(Exception):
    pass


@dataclass
class Job:
    """Some work on the upload ``owner``, if any. ``status`` is HTTP's for its error."""

    owner: str
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    state: State = 'waiting'
    progress: float = 0.0
    result: Any = None
    error: str | None = None
    status: int = 503
    ended: Future[None] = field(default_factory=Future)

    @property
    def is_open(self) -> bool:
        return self.state in ('waiting', 'running')


class Jobs:
    """The model does one at a time. Copies for the browser don't wait for it."""

    def __init__(self) -> None:
        self._workers = dict(model=ThreadPoolExecutor(1), copies=ThreadPoolExecutor(2))
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()

    def submit(self, owner: str, work: Work, lane: str = 'model') -> Job:
        with self._lock:
            self.check_room()
            for old in [job for job in self._jobs.values() if not job.is_open][:-_MOST_FINISHED]:
                del self._jobs[old.id]
            job = Job(owner)
            job.ended = self._workers[lane].submit(self._run, job, work)
            self._jobs[job.id] = job
            return job

    async def result_of(self, job: Job, request: Request) -> Any:
        """Wait for a job, and stop it if the client leaves."""
        ended = asyncio.wrap_future(job.ended)
        while not (await asyncio.wait([ended], timeout=_SECONDS_BETWEEN_LOOKS))[0]:
            if await request.is_disconnected():
                self.cancel(job)
                raise ClientDisconnect
        if job.state != 'done':
            raise HTTPException(job.status, job.error or 'The server is stopping.')
        return job.result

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
        for worker in self._workers.values():
            worker.shutdown()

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
            if not isinstance(error, MmovarError):
                traceback.print_exc()
            job.status, job.error = failure_of(error)
            job.state = 'failed'
