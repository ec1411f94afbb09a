"""The videos that a client has been shown. Each goes by an id that is only ever looked up."""

import os
import secrets
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

from fastapi import HTTPException

from mmovar.tasks.search.changes import key_of, state_of
from mmovar.video import probe
from mmovar.video.source import Source
from mmovar.video.writing import plays_as_is


@dataclass
class Shown:
    """``key`` tells whether the file is still the same. One that ``lasts`` outlives the server."""

    source: Source
    key: int
    lasts: bool
    name: str

    @cached_property
    def facts(self) -> dict[str, Any]:
        return dict(
            duration=probe(self.source).duration,
            plays_as_is=plays_as_is(self.source),
            content=self.source.content(),
        )


class Shelf:
    def __init__(self) -> None:
        self._salt, self._shown = secrets.token_bytes(16), dict[str, Shown]()

    def show(
        self, source: Source, name: str, start: float, end: float, peak: float, lasts: bool
    ) -> dict[str, Any]:
        """Return the fields of :class:`mmovar.server.schemas.Moment`."""
        # A video that is replaced gets another id, under which nothing is cached.
        video = sha256(self._salt + b'%d' % (key := key_of(source.path))).hexdigest()[:32]
        shown, url = (
            self._shown.setdefault(video, Shown(source, key, lasts, name)),
            f'/api/videos/{video}',
        )
        return shown.facts | dict(
            video_id=video,
            name=os.fsencode(name).decode(errors='replace'),
            start=start,
            end=end,
            video_url=url,
            thumbnail_url=f'{url}/thumbnail.jpg?time={peak:.3f}',
            clip_url=f'{url}/clip.mp4?start={start:.3f}&end={end:.3f}',
        )

    def get(self, video: str) -> Shown:
        if (shown := self._shown.get(video)) is None:
            raise HTTPException(404, 'No search has found that video. Search again.')
        if state_of(shown.key, shown.source.path) != 'ok':
            raise HTTPException(404, 'That video has changed or gone. Run mmovar index again.')
        return shown

    def forget(self, video: str) -> None:
        self._shown.pop(video, None)
