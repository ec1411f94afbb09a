"""The store on disk: a shelf for each feature of each encoder, and in it a file for each video.

Every file is replaced in one step and none is changed, so processes share it without locks.
"""

import io
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from rich.filesize import decimal

from mmovar.atomic import replacing
from mmovar.errors import InputError

FORMAT = 1
FOLDER_VARIABLE = 'MMOVAR_FEATURES'
_PREFIX = 'features-v'
_PROBE = 'probe'
_PROBE_VALUES = 1024
# Above what threads and instruction sets change, and below what another activation does.
_PROBE_TOLERANCE = 1e-4
_WAY_OUT = f'Set {FOLDER_VARIABLE} to another folder, or make room with `mmovar features --clear`.'


def store_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path('mmovar')


@dataclass(frozen=True)
class Shelf:
    """Arrays by name. Each is a NumPy file, followed by its CRC-32."""

    folder: Path

    @classmethod
    def find(cls, key: str, probe: np.ndarray, title: str) -> 'Shelf':
        """Return the shelf of this key whose encoder answers the probe alike, or start it.

        Args:
            key: A digest of all that can be compared exactly.
            probe: The encoder's features of a fixed clip. They tell apart what its weights don't:
                settings, normalisation, and changes to its code.
            title: What the shelf holds, for people.
        """
        root = store_folder() / f'{_PREFIX}{FORMAT}'
        key = sha256(f'{key} {probe.shape}'.encode()).hexdigest()[:24]
        places = np.linspace(0, probe.size - 1, _PROBE_VALUES, dtype=int)
        values = probe.ravel()[places].astype(np.float32)
        allowed = _PROBE_TOLERANCE * np.linalg.norm(values)
        for shelf in map(cls, sorted(root.glob(f'{key}-*'))):
            theirs = shelf.read(_PROBE)
            if theirs is not None and np.linalg.norm(theirs - values) <= allowed:
                return shelf
        shelf = cls(root / f'{key}-{zlib.crc32(values.tobytes()):08x}')
        _write(shelf.folder / 'about.json', json.dumps(dict(title=title)).encode())
        shelf.write(_PROBE, values)
        return shelf

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def read(self, name: str) -> np.ndarray | None:
        """Return an array, or None if it is missing or damaged."""
        try:
            content = self._path(name).read_bytes()
        except OSError:
            return None
        if _checksum(memoryview(content)[:-4]) != content[-4:]:
            return None
        return np.load(io.BytesIO(content), allow_pickle=False)

    def write(self, name: str, array: np.ndarray) -> None:
        content = io.BytesIO()
        np.save(content, array)
        _write(self._path(name), content.getvalue() + _checksum(content.getbuffer()))

    def _path(self, name: str) -> Path:
        return self.folder / f'{name}.npy'


@dataclass(frozen=True)
class ShelfUsage:
    """What a shelf holds. An entry is one view of one video."""

    title: str
    entries: int
    bytes: int


def usage() -> list[ShelfUsage]:
    """Measure each shelf of any format, the largest first."""
    shelves = [_measure(folder) for root in _roots() for folder in root.glob('*/')]
    return sorted(shelves, key=lambda shelf: -shelf.bytes)


def check_room(size: int) -> None:
    """Refuse at once what would fill the disk after hours of encoding."""
    if size > (free := shutil.disk_usage(store_folder()).free):
        raise InputError(
            f'The features to encode take {decimal(size)}, and {store_folder()} has room for '
            f'{decimal(free)}. {_WAY_OUT}'
        )


def clear() -> None:
    """Delete all stored features, and nothing else in their folder."""
    for root in _roots():
        shutil.rmtree(root)


def _roots() -> Iterator[Path]:
    for root in store_folder().glob(f'{_PREFIX}*'):
        if root.name.removeprefix(_PREFIX).isdecimal():
            yield root


def _measure(folder: Path) -> ShelfUsage:
    title, entries, size = 'unknown', 0, 0
    with suppress(OSError, ValueError, KeyError, TypeError):
        title = str(json.loads((folder / 'about.json').read_bytes())['title'])
    for file in folder.glob('*'):
        with suppress(FileNotFoundError):  # Another process has just renamed it.
            size += file.stat().st_size
            entries += file.match('[!.]*.npy') and file.stem != _PROBE
    return ShelfUsage(title, entries, size)


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, 'little')


def _write(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"Features can't be stored in {store_folder()} ({error.strerror}). {_WAY_OUT}"
        ) from error
