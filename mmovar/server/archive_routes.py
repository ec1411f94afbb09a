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
from mmovar.tasks.search.changes import state_of
from mmovar.video import iter_frames
from mmovar.video.source import Source
from mmovar.video.writing import plays_as_is, write_playable

if TYPE_CHECKING:
    from mmovar.tasks.search.archive import Archive
    from mmovar.tasks.search.hits import Hit

_THUMBNAIL_SIDE, _LONGEST_CLIP, _MOST_CUTS, _KEPT_CLIPS = 270, 600, 8, 32
_Seconds = Annotated[float, Query(ge=0, le=10**6)]


def archive_routes(archive: 'Archive', scratch: Path) -> APIRouter:
    routes = APIRouter(prefix='/api', tags=['archive'])
    searches, cuts = threading.Semaphore(MOST_WAITING), threading.Semaphore(_MOST_CUTS)
    searching, salt = threading.Lock(), secrets.token_bytes(16)
    found: dict[str, Hit] = {}
    root = os.path.commonpath([Path(video).parent for video in archive.videos()] or [Path('/')])

    def video_of(video_id: str) -> Source:
        if (hit := found.get(video_id)) is None:
            raise HTTPException(404, 'No search has found that video. Search again.')
        if state_of(hit.key, hit.video) != 'ok':
            raise HTTPException(404, 'That video has changed or gone. Run mmovar index again.')
        return Source(hit.video, hit.fps)

    @routes.post('/search')
    def search(asked: schemas.SearchRequest) -> schemas.Hits:
        """Return the moments that best match the words, best first."""
        with _one_of(searches), searching:
            moments = archive.search(asked.words, top_k=asked.top_k)
        hits = []
        for hit in (hit for hit in moments if hit.state == 'ok'):
            # A video that is replaced gets another name, under which nothing is cached.
            video_id = sha256(salt + b'%d' % hit.key).hexdigest()[:32]
            found[video_id], url, path = hit, f'/api/videos/{video_id}', Path(hit.video)
            name = path.relative_to(root) if path.is_relative_to(root) else path.name
            hits.append(
                schemas.Hit(
                    **hit.to_dict(),
                    plays_as_is=plays_as_is(video_of(video_id)),
                    name=os.fsencode(name).decode(errors='replace'),
                    video_url=url,
                    thumbnail_url=f'{url}/thumbnail.jpg?time={hit.peak:.3f}',
                    clip_url=f'{url}/clip.mp4?start={hit.start:.3f}&end={hit.end:.3f}',
                )
            )
        return schemas.Hits(hits=hits, left_out=len(moments) - len(hits))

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
        instant = video_of(video_id).cut(time, time + 0.001)
        _, frame = next(iter_frames(instant, _THUMBNAIL_SIDE))
        Image.fromarray(frame).save(content := io.BytesIO(), 'JPEG', quality=85)
        return Response(content.getvalue(), media_type='image/jpeg')

    @routes.get('/videos/{video_id}/clip.mp4', response_class=FileResponse)
    def clip(video_id: str, start: _Seconds, end: _Seconds) -> FileResponse:
        """Return a moment as H.264 without sound, cut to its first ten minutes."""
        segment = video_of(video_id).cut(start, min(end, start + _LONGEST_CLIP))
        # A player asks for one clip many times, by ranges of bytes.
        path = scratch / f'{video_id} {segment.span}.mp4'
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
