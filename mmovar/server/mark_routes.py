"""The routes that keep marks, and turn them into a list or a model."""

import math
import os
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, HTTPException, Request, Response

from mmovar.server import schemas
from mmovar.server.jobs import Jobs
from mmovar.server.shelf import Shelf
from mmovar.server.uploads import Uploads
from mmovar.store.marks import Mark
from mmovar.tasks.results import Event
from mmovar.tasks.search.teaching import Teacher, as_list
from mmovar.video import probe
from mmovar.video.source import Source
from mmovar.video.writing import write_playable

if TYPE_CHECKING:
    from mmovar.tasks.search.archive import Archive


def mark_routes(
    teacher: Teacher, archive: 'Archive | None', shelf: Shelf, uploads: Uploads, jobs: Jobs
) -> APIRouter:
    routes, marks = APIRouter(prefix='/api', tags=['marks']), teacher.marks

    def described(mark: Mark) -> schemas.Mark:
        name = os.fsencode(mark.name or '/'.join(Path(mark.video).parts[-2:])).decode(
            errors='replace'
        )
        fields = {key: getattr(mark, key) for key in ('id', 'label', 'is_right')}
        start, end = mark.span
        return schemas.Mark(
            **fields, name=name, start=start, end=end, content=mark.origin or mark.content
        )

    @routes.post('/marks', status_code=201)
    def add(asked: schemas.MarkRequest) -> schemas.Mark:
        """Say whether a moment shows a label. Of an upload or a camera, a clip of it is kept."""
        shown = None if asked.video_id in uploads else shelf.get(asked.video_id)
        source = shown.source if shown else uploads.get(asked.video_id).source
        length = probe(source).duration or math.inf
        if asked.start < length < asked.end:
            asked = asked.model_copy(update=dict(end=length))
        probe(segment := source.cut(asked.start, asked.end))
        if archive and shown and shown.lasts:
            event = Event(
                label=asked.label, start=asked.start, end=asked.end, score=1, video=source.name
            )
            return described(archive.mark(event, asked.is_right))
        if asked.end - asked.start > schemas.LONGEST_CLIP:
            raise HTTPException(422, 'A kept clip may last ten minutes. Mark a part of it.')
        origin = source.content()
        name = sha256(f'{origin} {segment.span}'.encode()).hexdigest()[:16]
        if not (clip := marks.folder / 'clips' / f'{name}.mp4').exists():
            write_playable(segment, clip)
        length = round(probe(clip).duration or asked.end - asked.start, 3)
        title = f'{shown.name if shown else "An upload"}, {datetime.now():%Y-%m-%d %H:%M}'
        cut: dict[str, Any] = dict(origin=origin, offset=asked.start, name=title)
        return described(teacher.mark(asked.label, Source(clip), 0, length, asked.is_right, **cut))

    @routes.get('/marks')
    def listed(label: schemas.Text | None = None) -> list[schemas.Mark]:
        """Return a label's marks, or all, newest first."""
        return list(map(described, marks.of(label)))

    @routes.get('/marks.csv', response_class=Response)
    def table(label: schemas.Text | None = None) -> Response:
        """Return them as a list that `mmovar adapt` reads on the server's machine."""
        return Response(as_list(teacher.located(marks.of(label))), media_type='text/csv')

    @routes.delete('/marks/{mark_id}', status_code=204)
    def undo(mark_id: schemas.Number) -> None:
        """Take a mark back."""
        if not marks.undo(mark_id):
            raise HTTPException(404, 'There is no such mark.')

    @routes.post('/models', status_code=201)
    async def save(asked: schemas.ModelRequest, request: Request) -> schemas.SavedModel:
        """Write a detector of a label, in the folder of the marks."""
        path = await jobs.result_of(jobs.submit('', lambda _: teacher.save(asked.label)), request)
        return schemas.SavedModel(file=str(path.relative_to(marks.folder.parent)))

    return routes
