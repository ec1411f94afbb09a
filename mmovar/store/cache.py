"""The cache on disk: a folder for each encoder and use, and in it files of named arrays.

Every file is replaced in one step and none is changed, so processes share it without locks.
"""

import json
import os
import shutil
import warnings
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
LIMIT_VARIABLE, _USUAL_GIGABYTES = 'MMOVAR_FEATURES_GB', 50
# The store is measured after about this share of its limit is written, and cut to leave room.
_UNMEASURED, _KEPT = 0.01, 0.9
_LARGEST_FILE = 0.25
_PREFIX = 'features-v'
_PROBE, _ABOUT = 'probe', 'about.json'
_PROBE_VALUES = 1024
# Above what threads and instruction sets change, and below what another activation does.
_PROBE_TOLERANCE = 1e-4
WAY_OUT = f'Set {FOLDER_VARIABLE} to another folder, or make room with `mmovar features --clear`.'

Arrays = dict[str, np.ndarray]


def store_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path('mmovar')


def limit() -> float:
    """Return the bytes that the store may hold."""
    with suppress(ValueError):
        if (gigabytes := float(os.environ.get(LIMIT_VARIABLE) or _USUAL_GIGABYTES)) > 0:
            return 1e9 * gigabytes
    raise InputError(f'{LIMIT_VARIABLE} is {os.environ[LIMIT_VARIABLE]!r}. Give a number, as 100.')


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
        with suppress(OSError):  # Features say much of what a video shows.
            root.mkdir(parents=True, exist_ok=True)
            root.chmod(0o700)
        for cache in map(cls, sorted(root.glob(f'{key}-*'))):
            theirs = cache.read(_PROBE)
            if theirs and np.linalg.norm(theirs[_PROBE] - values) <= allowed:
                return cache
        cache = cls(folder := root / f'{key}-{zlib.crc32(values.tobytes()):08x}')
        if not _write(folder / _ABOUT, json.dumps(dict(title=title)).encode()):
            return cls()
        cache.write(_PROBE, {_PROBE: values})
        return cache

    @classmethod
    def holding(cls, name: str) -> list['Cache']:
        return [cls(file.parent) for file in store_folder().glob(f'{_PREFIX}{FORMAT}/*/{name}')]

    def file(self, name: str) -> Path:
        """Return the place of a file that is too large to read whole, and has no checksum."""
        assert self.folder
        self._touch(name)
        return self.folder / name

    def write_file(self, name: str, arrays: Arrays) -> None:
        """Write it, unless it would crowd out much else."""
        is_small = sum(array.nbytes for array in arrays.values()) < _LARGEST_FILE * limit()
        if is_small and _write(self.file(name), safetensors.numpy.save(arrays)):
            _drop_least_used()

    def has(self, name: str | None) -> bool:
        return bool(self.folder and name and (self.folder / name).is_file())

    def read(self, name: str | None) -> Arrays:
        """Return the arrays, or none if their file is missing or damaged."""
        with suppress(OSError):
            content = (self.folder / name).read_bytes() if self.folder and name else b''
            if content[:-4] and _checksum(content[:-4]) == content[-4:]:
                self._touch(name)
                return safetensors.numpy.load(content[:-4])
        return {}

    def write(self, name: str | None, arrays: Arrays) -> None:
        if self.folder and name:
            content = safetensors.numpy.save({key: arrays[key].copy() for key in arrays})
            _write(self.folder / name, content + _checksum(content))
            # A checksum serves as a lot, so processes need share no count.
            if zlib.crc32(content) / 2**32 < len(content) / (_UNMEASURED * limit()):
                _drop_least_used()

    def check_room(self, size: float) -> None:
        """Refuse at once what would fill the disk or the store after hours of encoding."""
        if not self.folder:
            return
        needs = f'The features to encode take {decimal(round(size))}, and {store_folder()}'
        if size > (free := shutil.disk_usage(self.folder).free):
            raise InputError(f'{needs} has room for {decimal(free)}. {WAY_OUT}')
        if size > _KEPT * limit():
            raise InputError(f'{needs} is limited to {limit() / 1e9:g} GB. Raise {LIMIT_VARIABLE}.')

    def with_room(self, size: float) -> 'Cache':
        """Return this cache, or if that much doesn't fit, one that keeps nothing."""
        try:
            self.check_room(size)
        except InputError as error:
            warnings.warn(f'{error} Going on without storing them.', stacklevel=1)
            return Cache()
        return self

    def _touch(self, name: str | None) -> None:
        with suppress(OSError):  # It may be mounted for reading only.
            os.utime(f'{self.folder}/{name}')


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


def _write(path: Path, content: bytes) -> bool:
    """What can't be stored is only encoded again, so that stops nothing."""
    try:
        with replacing(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        cause = f"Features can't be stored in {store_folder()} ({error.strerror})."
        warnings.warn(f'{cause} {WAY_OUT} Going on without storing them.', stacklevel=1)
        return False
    return True


def _drop_least_used() -> None:
    files = []
    for file in (file for root in _roots() for file in root.glob('*/*')):
        with suppress(FileNotFoundError):
            files.append((file.stat(), file))
    excess = sum(status.st_size for status, _ in files) - limit()
    if excess > 0:
        excess += (1 - _KEPT) * limit()
        for status, file in sorted(files, key=lambda each: each[0].st_mtime_ns):
            if excess > 0 and file.name != _ABOUT and file.stem != _PROBE:
                file.unlink(missing_ok=True)
                excess -= status.st_size
