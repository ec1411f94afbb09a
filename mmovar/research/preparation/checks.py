"""Checking and transcoding many videos, each only once."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mmovar.catalog.lists.prepared import COPIES_FOLDER, LISTS_FOLDER
from mmovar.encoding.streams import Progress
from mmovar.errors import InputError
from mmovar.store.atomic import write_whole
from mmovar.video import VideoError, probe, transcode

_VERSION = 1


class Check(NamedTuple):
    """What was found when a video had this size and time of change."""

    size: int
    changed_ns: int
    cause: str | None = None
    has_copy: bool = False


def copy_of(file: str) -> str:
    """Return where a video's small copy goes, relative to the root."""
    return f'{COPIES_FOLDER}/{file}.mp4'


class VideoChecker:
    """Opens the videos under a root, and remembers the results there until a video changes.

    Attributes:
        checks: The results, by path relative to the root.
        opened: How many videos this object had to open.
    """

    def __init__(self, root: Path, make_copies: bool, workers: int) -> None:
        self.root, self.make_copies, self.workers = root, make_copies, workers
        self.opened = 0
        self._store = root / LISTS_FOLDER / 'checks.json'
        self.checks = self._load()
        # A root that can't be written to should fail now, and not after hours of checks.
        self._save()

    def check(self, files: Sequence[str], progress: Progress) -> None:
        """Bring these videos' results up to date. An interrupted run keeps what it has done."""
        pool = ThreadPoolExecutor(self.workers)
        try:
            for done, (check, was_opened) in enumerate(pool.map(self._check, files)):
                self.checks[files[done]] = check
                self.opened += was_opened
                progress(done / len(files))
        finally:
            pool.shutdown(cancel_futures=True)
            self._save()

    def _check(self, file: str) -> tuple[Check, bool]:
        path, copy = self.root / file, self.root / copy_of(file)
        try:
            status = path.stat()
            # Mending a file's permissions leaves its time of change as it was.
            path.open('rb').close()
        except OSError as error:
            return Check(-1, -1, f"the file can't be opened ({error.strerror})."), False
        fresh, known = Check(status.st_size, status.st_mtime_ns), self.checks.get(file)
        if known and known[:2] == fresh[:2]:
            known = known._replace(has_copy=known.has_copy and copy.is_file())
            if known.cause or known.has_copy or not self.make_copies:
                return known, False
        try:
            if self.make_copies:
                transcode(path, copy)
            else:
                probe(path)
        except VideoError as error:
            if Path(error.path) == copy:
                raise InputError(f'{error} Make room, and run the command again.') from error
            return fresh._replace(cause=error.cause), True
        return fresh._replace(has_copy=self.make_copies), True

    def _load(self) -> dict[str, Check]:
        try:
            stored = json.loads(self._store.read_bytes())
            if stored['version'] == _VERSION:
                return {file: Check(*values) for file, values in stored['videos'].items()}
        except (OSError, ValueError, KeyError, TypeError):
            pass  # It is only a cache.
        return {}

    def _save(self) -> None:
        write_whole(self._store, json.dumps(dict(version=_VERSION, videos=self.checks)))
