"""Uploaded videos, each in a temporary folder with all that is made from it."""

import secrets
import shutil
import threading
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool

from mmovar.encoding.clips import Clip
from mmovar.encoding.moments import stated_duration
from mmovar.server.jobs import Jobs
from mmovar.tasks.timeline.finding import Timeline
from mmovar.video.source import Source

MOST_UPLOADS = 32
IDLE_SECONDS = 3600


@dataclass
class Upload:
    """A video, and once it has been analysed, its features and its last timeline."""

    id: str
    folder: Path
    duration: float = 0.0
    clips: dict[str, Clip] = field(default_factory=dict)
    timeline: Timeline | None = None
    faults: list[str] = field(default_factory=list)
    last_used: float = field(default_factory=monotonic)

    @property
    def source(self) -> Source:
        return Source(self.folder / 'video')

    def warnings(self, notes: list[str]) -> list[str]:
        """Those about the file come only when it is decoded, and so are kept for later answers."""
        place = f'{self.source}: the file'
        own = [
            it.replace(place, 'The video').replace(str(self.source), 'The video')
            for it in notes
            if str(self.source) in it
        ]
        self.faults = list(dict.fromkeys(self.faults + own))
        return self.faults + [it for it in notes if str(self.source) not in it]

    @property
    def copy(self) -> Path:
        return self.folder / 'copy.mp4'


class Uploads:
    def __init__(self, folder: Path, jobs: Jobs) -> None:
        self._folder, self._jobs = folder, jobs
        self._uploads: dict[str, Upload] = {}
        self._lock = threading.Lock()

    async def receive(self, body: AsyncIterator[bytes]) -> Upload:
        name = secrets.token_hex(16)
        with self._lock:
            if len(self._uploads) >= MOST_UPLOADS:
                message = f'The server already holds {MOST_UPLOADS} videos. Try again later.'
                raise HTTPException(429, message, {'Retry-After': '60'})
            upload = self._uploads[name] = Upload(name, self._folder / name)
        try:
            upload.folder.mkdir()
            with Path(upload.source).open('wb') as file:
                async for chunk in body:
                    await run_in_threadpool(file.write, chunk)
                    upload.last_used = monotonic()
            upload.duration = await run_in_threadpool(stated_duration, upload.source)
        except BaseException:
            self.remove(name)
            raise
        return upload

    def __contains__(self, upload_id: str) -> bool:
        return upload_id in self._uploads

    def get(self, upload_id: str) -> Upload:
        if (upload := self._uploads.get(upload_id)) is None:
            raise HTTPException(404, 'That video is no longer on the server. Send it again.')
        upload.last_used = monotonic()
        return upload

    def remove(self, upload_id: str) -> None:
        with self._lock:
            upload = self._uploads.pop(upload_id, None)
        if upload is not None:

            def erase(_: object = None) -> None:
                shutil.rmtree(upload.folder, ignore_errors=True)

            erase()
            for stopping in self._jobs.forget(upload_id):  # It may still write features.
                stopping.add_done_callback(erase)

    def remove_idle(self) -> None:
        for upload in list(self._uploads.values()):
            if monotonic() - upload.last_used > IDLE_SECONDS:
                self.remove(upload.id)
