"""What an index knows of how it was made."""

import json
from fractions import Fraction
from pathlib import Path

from pydantic import BaseModel

from mmovar.store.atomic import write_whole
from mmovar.store.records import read_record

FILE = 'index.json'


class Settings(BaseModel):
    """The content of ``index.json``.

    Attributes:
        model: What ``--model`` takes, with a file or a folder by its absolute path.
        fingerprint: A digest of the model's weights.
        every: The seconds from one frame to the next.
        fast: Whether its frames are encoded as with ``--fast``.
    """

    format: int = 1
    model: str
    fingerprint: str
    every: float
    fast: bool = False

    @property
    def period(self) -> Fraction:
        return Fraction(self.every).limit_denominator(1000)

    @classmethod
    def read(cls, folder: Path) -> 'Settings | None':
        if not (folder / FILE).exists():
            return None
        return read_record(folder / FILE, 1, cls.model_validate)

    def write(self, folder: Path) -> None:
        write_whole(folder / FILE, json.dumps(self.model_dump(), indent=2))
