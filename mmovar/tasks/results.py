"""What the tasks return. A command prints these, and the server sends them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from mmovar.errors import InputError
from mmovar.video.files import StrPath
from mmovar.video.source import segment_name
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
    """A stretch of a video that shows a label. Events may overlap."""

    label: str
    start: Seconds
    end: Seconds
    score: float
    video: Annotated[str, HIDDEN] = ''

    def cut(self, path: StrPath) -> None:
        """Write it as a new MP4 file, without sound."""
        if Path(path).exists():
            raise InputError(f'{path} exists. Remove it, or choose another name.')
        write_playable(segment_name(self.video, self.start, self.end), path)
