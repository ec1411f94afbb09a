"""The routes that play what a search or a camera has found."""

import io
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse
from PIL import Image
from starlette.concurrency import run_in_threadpool

from mmovar.encoding.streams import Progress
from mmovar.server import schemas
from mmovar.server.jobs import Job, Jobs
from mmovar.server.shelf import Shelf
from mmovar.video import iter_frames
from mmovar.video.writing import write_playable

_THUMBNAIL_SIDE, _KEPT_CLIPS = 270, 32


def as_jpeg(picture: np.ndarray) -> Response:
    Image.fromarray(picture).save(content := io.BytesIO(), 'JPEG', quality=85)
    return Response(content.getvalue(), media_type='image/jpeg')


def video_routes(shelf: Shelf, jobs: Jobs, scratch: Path) -> APIRouter:
    routes = APIRouter(prefix='/api/videos', tags=['moments'])

    def place_of(video: str, start: float, end: float, side: int | None) -> Path:
        return scratch / f'{video} {start:.3f} {end:.3f} {side}.mp4'

    def convert(
        video: str, start: float, end: float, side: int | None, progress: Progress
    ) -> schemas.Copy:
        segment = shelf.get(video).source.cut(start, min(end, start + schemas.LONGEST_CLIP))
        if not (path := place_of(video, start, end, side)).exists():
            write_playable(segment, path, side, progress)
        path.touch()
        for old in sorted(scratch.glob('[!.]*.mp4'), key=os.path.getmtime)[:-_KEPT_CLIPS]:
            old.unlink(missing_ok=True)
        return schemas.Copy(url=f'/api/videos/{video}/copy.mp4?start={start:.3f}&end={end:.3f}')

    async def converted(request: Request, *clip: Any) -> FileResponse:
        await run_in_threadpool(shelf.get, clip[0])
        # A player asks for one clip many times, by ranges of bytes.
        if not (path := place_of(*clip)).exists():
            await jobs.result_of(jobs.submit('', partial(convert, *clip), 'copies'), request)
        return FileResponse(path)

    @routes.get('/{video_id}', response_class=FileResponse)
    def original(video_id: str) -> FileResponse:
        """Return a video's file as it is."""
        if not (path := Path(shelf.get(video_id).source)).is_file():
            raise HTTPException(404, 'That video is a folder of frames. Ask for a clip of it.')
        # Its name could make a browser take it for a page.
        return FileResponse(path, media_type='application/octet-stream')

    @routes.get('/{video_id}/thumbnail.jpg', response_class=Response)
    def thumbnail(video_id: str, time: schemas.Time) -> Response:
        """Return the frame at a time."""
        instant = shelf.get(video_id).source.cut(time, time + 0.001)
        return as_jpeg(next(iter_frames(instant, _THUMBNAIL_SIDE))[1])

    @routes.get('/{video_id}/clip.mp4', response_class=FileResponse)
    async def clip(
        request: Request, video_id: str, start: schemas.Time, end: schemas.Time
    ) -> FileResponse:
        """Return a moment as H.264 at full size, cut to its first ten minutes."""
        return await converted(request, video_id, start, end, None)

    @routes.post('/{video_id}/copies', status_code=202, response_model=schemas.JobInfo)
    def make_copy(video_id: str, span: schemas.Span) -> Job:
        """Start on a small copy of a moment, which any browser plays."""
        shelf.get(video_id)
        return jobs.submit(
            '', partial(convert, video_id, span.start, span.end, schemas.COPY_SIDE), 'copies'
        )

    @routes.get('/{video_id}/copy.mp4', response_class=FileResponse)
    async def copy(
        request: Request, video_id: str, start: schemas.Time, end: schemas.Time
    ) -> FileResponse:
        """Return that copy."""
        return await converted(request, video_id, start, end, schemas.COPY_SIDE)

    return routes
