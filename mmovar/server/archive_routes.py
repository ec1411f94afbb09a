"""The routes for the index. A video goes by a name that is only looked up, and never opened."""

import io
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse
from PIL import Image

from mmovar.server import schemas
from mmovar.server.jobs import MOST_WAITING
from mmovar.video import iter_frames
from mmovar.video.source import segment_name
from mmovar.video.writing import write_playable

if TYPE_CHECKING:
    from mmovar.tasks.search.archive import Archive

_THUMBNAIL_SIDE, _LONGEST_CLIP, _MOST_CUTS, _KEPT_CLIPS = 270, 600, 8, 32
_Seconds = Annotated[float, Query(ge=0, le=10**6)]


def archive_routes(archive: 'Archive', scratch: Path) -> APIRouter:
    routes = APIRouter(prefix='/api', tags=['archive'])
    searches, cuts = threading.Semaphore(MOST_WAITING), threading.Semaphore(_MOST_CUTS)
    searching, salt = threading.Lock(), secrets.token_bytes(16)
    found: dict[str, str] = {}
    root = os.path.commonpath([Path(video).parent for video in archive.videos()] or [Path('/')])

    def video_of(video_id: str) -> str:
        if video_id not in found:
            raise HTTPException(404, 'No search has found that video. Search again.')
        if not Path(found[video_id]).exists():
            raise HTTPException(
                404, 'That video has been moved or deleted. Run mmovar index again.'
            )
        return found[video_id]

    @routes.post('/search')
    def search(asked: schemas.SearchRequest) -> schemas.Hits:
        """Return the moments that best match the words, best first."""
        with _one_of(searches), searching:
            moments = archive.search(asked.words, top_k=asked.top_k)
        hits = []
        for hit in moments:
            video_id = sha256(salt + os.fsencode(hit.video)).hexdigest()[:32]
            found[video_id], url, path = hit.video, f'/api/videos/{video_id}', Path(hit.video)
            name = path.relative_to(root) if path.is_relative_to(root) else path.name
            hits.append(
                schemas.Hit(
                    **hit.to_dict(),
                    name=os.fsencode(name).decode(errors='replace'),
                    video_url=url,
                    thumbnail_url=f'{url}/thumbnail.jpg?time={hit.peak:.3f}',
                    clip_url=f'{url}/clip.mp4?start={hit.start:.3f}&end={hit.end:.3f}',
                )
            )
        return schemas.Hits(hits=hits)

    @routes.get('/videos/{video_id}', response_class=FileResponse)
    def original(video_id: str) -> FileResponse:
        """Return a video's file as it is."""
        if not (path := Path(video_of(video_id))).is_file():
            raise HTTPException(404, 'That video is a folder of frames. Ask for a clip of it.')
        # Its name could make a browser take it for a page.
        return FileResponse(path, media_type='application/octet-stream')

    @routes.get('/videos/{video_id}/thumbnail.jpg', response_class=Response)
    def thumbnail(video_id: str, time: _Seconds) -> Response:
        """Return the frame at a time."""
        instant = segment_name(video_of(video_id), time, time + 0.001)
        _, frame = next(iter_frames(instant, _THUMBNAIL_SIDE))
        Image.fromarray(frame).save(content := io.BytesIO(), 'JPEG', quality=85)
        return Response(content.getvalue(), media_type='image/jpeg')

    @routes.get('/videos/{video_id}/clip.mp4', response_class=FileResponse)
    def clip(video_id: str, start: _Seconds, end: _Seconds) -> FileResponse:
        """Return a moment as H.264 without sound, cut to its first ten minutes."""
        segment = segment_name(video_of(video_id), start, min(end, start + _LONGEST_CLIP))
        # A player asks for one clip many times, by ranges of bytes.
        path = scratch / f'{sha256(os.fsencode(segment)).hexdigest()}.mp4'
        if not path.exists():
            with _one_of(cuts):
                write_playable(segment, path)
            with searching:
                for old in sorted(scratch.glob('[!.]*.mp4'), key=os.path.getmtime)[:-_KEPT_CLIPS]:
                    old.unlink()
        return FileResponse(path)

    return routes


@contextmanager
def _one_of(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(blocking=False):
        raise HTTPException(429, 'The server is busy. Try again in a moment.', {'Retry-After': '5'})
    try:
        yield
    finally:
        places.release()
