"""What an index knows of how it was made. It needs no PyTorch."""

import json
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path

from mmovar.atomic import write_whole
from mmovar.errors import InputError

FORMAT = 1
FILE = 'index.json'


@dataclass(frozen=True)
class Settings:
    """The content of ``index.json``.

    Attributes:
        model: What ``--model`` takes, with a file or a folder by its absolute path.
        fingerprint: A digest of the model's weights.
        every: The seconds from one frame to the next.
        fast: Whether its frames are encoded as with ``--fast``.
    """

    model: str
    fingerprint: str
    every: float
    fast: bool = False

    @property
    def period(self) -> Fraction:
        return Fraction(self.every).limit_denominator(1000)

    @classmethod
    def read(cls, folder: Path) -> 'Settings | None':
        if not (path := folder / FILE).exists():
            return None
        try:
            content = json.loads(path.read_bytes())
            if content['format'] <= FORMAT:
                model, fingerprint = str(content['model']), str(content['fingerprint'])
                return cls(model, fingerprint, float(content['every']), bool(content.get('fast')))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f'{path} is damaged. Remove {folder}, and index again.') from error
        raise InputError(f'{path} has the newer format {content["format"]}. Upgrade mmovar.')

    def write(self, folder: Path) -> None:
        write_whole(folder / FILE, json.dumps(dict(format=FORMAT, **asdict(self)), indent=2))
