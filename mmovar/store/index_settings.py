"""What an index knows of how it was made."""

import json
from fractions import Fraction
from pathlib import Path

from pydantic import BaseModel

from mmovar.errors import InputError
from mmovar.store.atomic import write_whole
from mmovar.store.migrations import INDEX_FORMAT, migrated_index
from mmovar.store.records import read_record

FILE = 'index.json'


class Settings(BaseModel):
    """The content of ``index.json``.

    Attributes:
        model: What ``--model`` takes, with a file or a folder by its absolute path.
        revision: The hub's commit that a published model was taken at.
        fingerprint: A digest of the model's weights.
        every: The seconds from one frame to the next.
        fast: Whether its frames are encoded as with ``--fast``.
        crop: Whether they are as with ``--crop``.
        fps: The rate of its folders of frames, if one was given.
        zones: Those of ``--zone``, as is ``zoom``. Each region of a frame then has a row.
    """

    format: int = INDEX_FORMAT
    model: str
    revision: str | None = None
    fingerprint: str
    every: float
    fast: bool = False
    crop: bool = False
    fps: float | None = None
    zones: tuple[tuple[float, ...], ...] = ()
    zoom: str | None = None

    @property
    def period(self) -> Fraction:
        return Fraction(self.every).limit_denominator(1000)

    @classmethod
    def read(cls, folder: Path) -> 'Settings | None':
        if not (folder / FILE).exists():
            return None
        try:
            return read_record(folder / FILE, INDEX_FORMAT, lambda it: cls(**migrated_index(it)))
        except InputError:
            if (folder / 'frames.lance').is_dir():
                raise
        raise InputError(f'{folder / FILE} is not that of an mmovar index. Name another folder.')

    def write(self, folder: Path) -> None:
        write_whole(folder / FILE, json.dumps(self.model_dump(), indent=2))
