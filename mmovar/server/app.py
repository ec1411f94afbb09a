"""Put the guard, the routes and the page together."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from mmovar import __version__
from mmovar.encoding.model import Model
from mmovar.errors import MmovarError
from mmovar.server import schemas
from mmovar.server.archive_routes import archive_routes
from mmovar.server.guard import Guard
from mmovar.server.jobs import Jobs, cause_of
from mmovar.server.upload_routes import VIDEO_PATHS, upload_routes
from mmovar.server.uploads import Uploads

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
) -> FastAPI:
    """Serve a model and an index. ``token`` and ``names`` are the guard's."""
    scratch, jobs = tempfile.TemporaryDirectory(prefix='mmovar-'), Jobs()
    uploads = Uploads(Path(scratch.name), jobs)

    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
            uploads.remove_idle()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with scratch:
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
    for kind in (MmovarError, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _one_line)

    @app.get('/api/info', tags=['server'])
    def info() -> schemas.Info:
        """Say what the server has."""
        return schemas.Info(
            version=__version__,
            model=model.title,
            indexed_videos=len(archive.videos()) if archive else None,
            most_upload_bytes=most_upload_bytes,
            classes=list(model.description.classes),
        )

    app.include_router(upload_routes(model, uploads, jobs))
    if archive:
        app.include_router(archive_routes(archive, Path(scratch.name)))
    app.mount('/', StaticFiles(directory=Path(__file__).with_name('page'), html=True))
    return app


def _one_line(request: Request, error: Exception) -> Response:
    status, detail = 400, 'The request broke off.'
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 422, 'Send a JSON object, with Content-Type: application/json.'
        if place := '.'.join(map(str, first['loc'][1:])):
            detail = f'{place}: {first["msg"]}.'
    elif isinstance(error, MmovarError):
        status, detail = 422, cause_of(error)
    elif isinstance(error, OSError):
        status, detail = 507, f"The server can't use its disk ({error.strerror})."
    return JSONResponse(dict(detail=detail.encode(errors='replace').decode()), status)
