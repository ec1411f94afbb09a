"""Put the guard, the routes and the page together."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from mmovar import __version__
from mmovar.encoding.model import Model
from mmovar.server import failures, schemas
from mmovar.server.archive_routes import archive_routes, folders_of
from mmovar.server.cameras import Board
from mmovar.server.guard import Guard
from mmovar.server.jobs import Jobs
from mmovar.server.mark_routes import mark_routes
from mmovar.server.notes import routed
from mmovar.server.shelf import Shelf
from mmovar.server.upload_routes import VIDEO_PATHS, upload_routes
from mmovar.server.uploads import Uploads
from mmovar.server.video_routes import video_routes
from mmovar.tasks.search.teaching import Teacher

if TYPE_CHECKING:
    from mmovar.tasks.search.archive import Archive

_SECONDS_BETWEEN_SWEEPS = 60


def make_app(
    model: Model,
    archive: 'Archive | None' = None,
    *,
    most_upload_bytes: int,
    token: str | None = None,
    names: Collection[str] = (),
    teacher: Teacher | None = None,
    board: Board | None = None,
) -> FastAPI:
    """Serve a model, an index and cameras. ``token`` and ``names`` are the guard's.

    Marks go to the ``teacher``, which is by default the index's.
    """
    scratch, jobs, shelf = tempfile.TemporaryDirectory(prefix='mmovar-'), Jobs(), Shelf()
    uploads = Uploads(folder := Path(scratch.name), jobs)
    teacher = archive.teacher if archive else teacher

    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
            uploads.remove_idle()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            scratch,
            routed(),
            board.watching(shelf, folder / 'events') if board else nullcontext(),
        ):
            sweeping = asyncio.create_task(sweep())
            yield
            sweeping.cancel()
            jobs.close()

    # FastAPI's own pages about the API would load scripts from the internet.
    app = FastAPI(
        title='mmovar', version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    most_bytes = dict.fromkeys(VIDEO_PATHS, most_upload_bytes)
    app.add_middleware(Guard, token=token, names=names, most_bytes=most_bytes)
    for kind in failures.KINDS:
        app.add_exception_handler(kind, failures.answer_to)

    @app.get('/api/info', tags=['server'])
    def info() -> schemas.Info:
        """Say what the server has."""
        return schemas.Info(
            version=__version__,
            model=model.title,
            indexed_videos=len(archive.videos()) if archive else None,
            most_upload_bytes=most_upload_bytes,
            classes=list(model.description.classes),
            folders=list(filter(None, folders_of(archive))) if archive else [],
            takes_marks=bool(teacher),
            has_cameras=bool(board),
        )

    app.include_router(upload_routes(model, uploads, jobs))
    app.include_router(video_routes(shelf, jobs, folder))
    if archive:
        app.include_router(archive_routes(archive, shelf))
    if teacher:
        app.include_router(mark_routes(teacher, archive, shelf, uploads, jobs))
    if board:
        app.include_router(board.routes())
    app.mount('/', StaticFiles(directory=Path(__file__).with_name('page'), html=True))
    return app
