"""What ``watch`` finds, kept for the page: each camera's state and picture, and the last events."""

import threading
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException, Response

from mmovar.server import schemas
from mmovar.server.failures import failure_of
from mmovar.server.shelf import Shelf
from mmovar.server.video_routes import as_jpeg
from mmovar.tasks.timeline.judge import Judge
from mmovar.tasks.watch.watching import Alert, watch
from mmovar.video import VideoError
from mmovar.video.live import Camera
from mmovar.video.source import Source

MOST_EVENTS = 100
_STATES = dict(
    connected='live',
    thawed='live',
    frozen='frozen',
    lost='lost',
    failed='failed',
    finished='finished',
)


class Board:
    def __init__(self, judge: Judge, cameras: Sequence[Camera]) -> None:
        self._judge, self._cameras = judge, cameras
        self._states = {
            camera.name: schemas.CameraState(
                name=camera.name, picture_url=f'/api/cameras/{number}/picture.jpg'
            )
            for number, camera in enumerate(cameras)
        }
        self._pictures: dict[str, np.ndarray] = {}
        self._events: deque[tuple[schemas.CameraEvent, Path | None]] = deque()
        self._numbers, self._lock = count(), threading.Lock()

    @contextmanager
    def watching(self, shelf: Shelf, folder: Path) -> Iterator[None]:
        stop = threading.Event()

        def run() -> None:
            state, cause = 'finished', None
            try:
                for alert in watch(
                    self._judge, self._cameras, folder, stop=stop, pictures=self._pictures
                ):
                    with self._lock:
                        self._take(alert, shelf)
            except Exception as error:
                traceback.print_exc()
                state, cause = 'failed', failure_of(error)[1]
            for camera in self._states.values():
                if camera.state != 'failed':
                    camera.state, camera.cause = state, cause

        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def routes(self) -> APIRouter:
        routes = APIRouter(prefix='/api/cameras', tags=['cameras'])

        @routes.get('')
        def cameras() -> schemas.Cameras:
            """Return each camera's state, and the last events, newest first."""
            with self._lock:
                states = [
                    it.model_copy(update=dict(has_picture=it.name in self._pictures))
                    for it in self._states.values()
                ]
                return schemas.Cameras(
                    cameras=states, events=[it.model_copy() for it, _ in self._events]
                )

        @routes.get('/{number}/picture.jpg', response_class=Response)
        def picture(number: schemas.Number) -> Response:
            """Return a camera's picture, which is renewed every second."""
            if number >= len(self._cameras) or self._cameras[number].name not in self._pictures:
                raise HTTPException(404, 'That camera has sent no picture yet.')
            return as_jpeg(self._pictures[self._cameras[number].name])

        return routes

    def _take(self, alert: Alert, shelf: Shelf) -> None:
        camera, about = (
            self._states[alert.source],
            alert.model_dump(include={'label', 'score', 'source'}),
        )
        camera.dropped += alert.frames or 0
        if alert.event in _STATES:
            camera.state, camera.cause = _STATES[alert.event], alert.cause
        elif alert.event == 'start':
            event = schemas.CameraEvent(id=next(self._numbers), clock=alert.clock, **about)
            self._events.appendleft((event, None))
        elif alert.event == 'end':
            self._end(alert, shelf)
        # The clip of one that is still going on is being written.
        for old, clip in list(self._events)[MOST_EVENTS:]:
            if old.seconds is not None:
                self._events.remove((old, clip))
                shelf.forget(old.moment.video_id if old.moment else '')
                if clip:
                    clip.unlink(missing_ok=True)

    def _end(self, alert: Alert, shelf: Shelf) -> None:
        assert alert.start is not None and alert.score is not None
        row, event = next(
            (row, it)
            for row, (it, _) in enumerate(self._events)
            if (it.source, it.label) == (alert.source, alert.label)
        )
        event.seconds, event.score = alert.time - alert.start, alert.score
        if alert.clip and alert.clip_start is not None:
            self._events[row] = event, Path(alert.clip)
            start, end = (max(time - alert.clip_start, 0) for time in (alert.start, alert.time))
            with suppress(VideoError):
                moment = shelf.show(
                    Source(alert.clip), alert.source, start, end, start, lasts=False
                )
                event.moment = schemas.Moment(**moment)
