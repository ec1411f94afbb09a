"""The cache on disk: a folder for each encoder and use, and in it files of named arrays.

Every file is replaced in one step and none is changed, so processes share it without locks.
"""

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
import safetensors.numpy
from platformdirs import user_cache_path
from rich.filesize import decimal

from mmovar.errors import InputError
from mmovar.store.atomic import replacing

FORMAT = 2
FOLDER_VARIABLE = 'MMOVAR_FEATURES'
_PREFIX = 'features-v'
_PROBE, _ABOUT = 'probe', 'about.json'
_PROBE_VALUES = 1024
# Above what threads and instruction sets change, and below what another activation does.
_PROBE_TOLERANCE = 1e-4
_WAY_OUT = f'Set {FOLDER_VARIABLE} to another folder, or make room with `mmovar features --clear`.'

Arrays = dict[str, np.ndarray]


def store_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path('mmovar')


@dataclass(frozen=True)
class Cache:
    """Arrays by name, each file followed by its CRC-32. No folder or no name keeps none."""

    folder: Path | None = None

    @classmethod
    def find(cls, key: str, probe: np.ndarray, title: str) -> 'Cache':
        """Return the cache of this key whose encoder answers the probe alike, or start it.

        Args:
            key: A digest of all that can be compared exactly.
            probe: The encoder's features of a fixed input. They tell apart what its weights don't:
                settings, normalisation, and changes to its code.
            title: What the cache holds, for people.
        """
        root = store_folder() / f'{_PREFIX}{FORMAT}'
        key = sha256(f'{key} {probe.shape}'.encode()).hexdigest()[:24]
        places = np.linspace(0, probe.size - 1, _PROBE_VALUES, dtype=int)
        values = probe.ravel()[places].astype(np.float32)
        allowed = _PROBE_TOLERANCE * np.linalg.norm(values)
        for cache in map(cls, sorted(root.glob(f'{key}-*'))):
            theirs = cache.read(_PROBE)
            if theirs and np.linalg.norm(theirs[_PROBE] - values) <= allowed:
                return cache
        cache = cls(folder := root / f'{key}-{zlib.crc32(values.tobytes()):08x}')
        _write(folder / _ABOUT, json.dumps(dict(title=title)).encode())
        cache.write(_PROBE, {_PROBE: values})
        return cache

    def has(self, name: str | None) -> bool:
        return bool(self.folder and name and (self.folder / name).is_file())

    def read(self, name: str | None) -> Arrays:
        """Return the arrays, or none if their file is missing or damaged."""
        with suppress(OSError):
            content = (self.folder / name).read_bytes() if self.folder and name else b''
            if content[:-4] and _checksum(content[:-4]) == content[-4:]:
                return safetensors.numpy.load(content[:-4])
        return {}

    def write(self, name: str | None, arrays: Arrays) -> None:
        if self.folder and name:
            content = safetensors.numpy.save({key: arrays[key].copy() for key in arrays})
            _write(self.folder / name, content + _checksum(content))

    def check_room(self, size: float) -> None:
        """Refuse at once what would fill the disk after hours of encoding."""
        if self.folder and size > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f'The features to encode take {decimal(round(size))}, and {store_folder()} has '
                f'room for {decimal(free)}. {_WAY_OUT}'
            )


@dataclass(frozen=True)
class Usage:
    """What a cache holds. An entry is one of its files."""

    title: str
    entries: int
    bytes: int


def usage() -> list[Usage]:
    """Measure each cache of any format, the largest first."""
    caches = [_measure(folder) for root in _roots() for folder in root.glob('*/')]
    return sorted(caches, key=lambda cache: -cache.bytes)


def clear() -> None:
    """Delete all stored features, and nothing else in their folder."""
    for root in _roots():
        shutil.rmtree(root)


def _roots() -> Iterator[Path]:
    for root in store_folder().glob(f'{_PREFIX}*'):
        if root.name.removeprefix(_PREFIX).isdecimal():
            yield root


def _measure(folder: Path) -> Usage:
    title, entries, size = 'unknown', 0, 0
    with suppress(OSError, ValueError, KeyError, TypeError):
        title = str(json.loads((folder / _ABOUT).read_bytes())['title'])
    for file in folder.glob('*'):
        with suppress(FileNotFoundError):  # Another process has just renamed it.
            size += file.stat().st_size
            entries += file.match('[!.]*') and file.name != _ABOUT and file.stem != _PROBE
    return Usage(title, entries, size)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, 'little')


def _write(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise InputError(
            f"Features can't be stored in {store_folder()} ({error.strerror}). {_WAY_OUT}"
        ) from error
