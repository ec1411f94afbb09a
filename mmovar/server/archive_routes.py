"""The route that searches the index."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from mmovar.server import schemas
from mmovar.server.jobs import MOST_WAITING
from mmovar.server.notes import noted
from mmovar.server.shelf import Shelf
from mmovar.video import VideoError
from mmovar.video.source import Source

if TYPE_CHECKING:
    from mmovar.tasks.search.archive import Archive
    from mmovar.tasks.search.hits import Hit

_UNSURE, _FURTHER_HITS = 4, 24


def folders_of(archive: 'Archive') -> dict[str, Path]:
    """Name the indexed videos' folders from the one that holds them all, whose name is ''."""
    parents = {Path(video).parent for video in archive.videos()} or {Path('/')}
    root = Path(os.path.commonpath(list(parents)))
    below = {each for it in parents for each in (it, *it.parents) if root in each.parents}
    names = {os.fsencode(it.relative_to(root)).decode(errors='replace'): it for it in sorted(below)}
    return {'': root} | names


def archive_routes(archive: 'Archive', shelf: Shelf) -> APIRouter:
    routes, turn, waiting = APIRouter(prefix='/api', tags=['archive']), asyncio.Lock(), 0

    @routes.post('/search')
    async def search(asked: schemas.SearchRequest, request: Request) -> schemas.Hits:
        """Return the moments that best match the words, best first."""
        nonlocal waiting
        if waiting >= MOST_WAITING:
            raise HTTPException(
                429, 'The server is busy. Try again in a moment.', {'Retry-After': '5'}
            )
        waiting += 1
        try:
            async with turn:
                if await request.is_disconnected():
                    raise ClientDisconnect
                return await run_in_threadpool(_search, archive, shelf, asked)
        finally:
            waiting -= 1

    return routes


def _search(archive: 'Archive', shelf: Shelf, asked: schemas.SearchRequest) -> schemas.Hits:
    folders, is_taught = folders_of(archive), bool(archive.marks.of(asked.words))
    if (folder := folders.get(asked.folder.strip('/'))) is None:
        raise HTTPException(422, f'The archive has no folder {asked.folder!r}. Choose another.')
    with noted([asked.words]) as notes:
        found = archive.search(
            asked.words,
            top_k=asked.top_k + _FURTHER_HITS * is_taught,
            within=[folder] * bool(asked.folder),
            after=asked.after,
            before=asked.before,
        )

    def shown(hits: list['Hit']) -> list[schemas.Hit]:
        cards = []
        for hit in (hit for hit in hits if hit.state == 'ok'):
            name, times = os.path.relpath(hit.video, folders['']), (hit.start, hit.end, hit.peak)
            with suppress(VideoError):
                moment = shelf.show(Source(hit.video, hit.fps), name, *times, lasts=True)
                cards.append(schemas.Hit(**hit.to_dict() | moment))
        return cards

    best = found[: asked.top_k]
    unsure = sorted((it for it in found if not it.mark), key=lambda hit: abs(hit.score - 0.5))
    hits = shown(best)
    return schemas.Hits(
        hits=hits,
        unsure=shown(unsure[: _UNSURE * is_taught]),
        left_out=len(best) - len(hits),
        warnings=notes,
    )
