"""What the tasks return. A command prints these, and the server sends them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from mmovar.encoding.regions import Box
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.video.files import StrPath
from mmovar.video.source import Source
from mmovar.video.writing import write_playable

Seconds = Annotated[float, PlainSerializer(lambda seconds: round(seconds, 3), float)]
HIDDEN = Field(exclude=True, repr=False)
"""The mark of a field that is no part of the JSON."""


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, serialize_by_alias=True)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return self.model_dump()


class Event(Result):
    """A stretch of a video that shows a label. Events may overlap.

    With zones or a zoom, ``box`` is the region that showed it best. ``fps`` is a folder's.
    """

    label: str
    start: Seconds
    end: Seconds
    score: float
    box: Box | None = None
    video: Annotated[str, HIDDEN] = ''
    fps: Annotated[float | None, HIDDEN] = None

    def cut(self, path: StrPath) -> None:
        """Write it as a new MP4 file."""
        if not self.video:
            raise InputError('These frames came as an array, so there is no video to cut.')
        check_outputs([Path(path)])
        write_playable(Source(self.video, self.fps).cut(self.start, self.end), path)
