"""What users have said of moments: this shows a label, or it doesn't.

Marks are work, and no cache. They lie apart from the index, in SQLite, whose transactions survive a
kill and keep two writers apart. Nothing is erased: a mark that is undone is only flagged.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from mmovar.errors import StorageError

FORMAT, FILE = 1, 'marks.sqlite'
_TABLE = """CREATE TABLE IF NOT EXISTS marks (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, topic TEXT NOT NULL, video BLOB NOT NULL,
    content TEXT NOT NULL, start REAL NOT NULL, "end" REAL NOT NULL, is_right INTEGER NOT NULL,
    encoder TEXT NOT NULL, vector BLOB NOT NULL, origin TEXT NOT NULL, "offset" REAL NOT NULL,
    name TEXT NOT NULL, made TEXT NOT NULL, undone INTEGER NOT NULL
)"""
_PATIENCE = 60


@dataclass(frozen=True)
class Mark:
    """``content`` is the video's digest, and ``vector`` what the ``encoder`` sees in the moment.

    If the video is a clip that was kept for the mark, ``origin`` is the digest of what it was cut
    from, ``offset`` the second at which, and ``name`` says what that was.
    """

    id: int
    label: str
    video: str
    content: str
    start: float
    end: float
    is_right: bool
    encoder: str = field(repr=False)
    vector: np.ndarray = field(repr=False, compare=False)
    origin: str = ''
    offset: float = 0.0
    name: str = ''

    @property
    def span(self) -> tuple[float, float]:
        return self.offset + self.start, self.offset + self.end

    def is_at(self, start: float, end: float) -> bool:
        """Whether it shares half of the longer of the two with another stretch."""
        shared = min(self.span[1], end) - max(self.span[0], start)
        return shared >= max(self.end - self.start, end - start) / 2


def folder_beside(index: Path) -> Path:
    place = Path(os.path.abspath(index))  # noqa: PTH100  A link keeps its name.
    return place.with_name(f'{place.name}.marks')


class Marks:
    """The marks in a folder, which the first one makes. Labels match in any letter case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def add(self, mark: Mark) -> int:
        """Return its number, once it is on disk."""
        made, video = datetime.now().astimezone().isoformat(), Path(mark.video)
        # Kept clips move with the folder.
        place = video.relative_to(self.folder) if video.is_relative_to(self.folder) else video
        values = mark.label, _topic(mark.label), os.fsencode(place), mark.content, mark.start
        more = mark.end, mark.is_right, mark.encoder, mark.vector.astype('<f4').tobytes()
        last = mark.origin, mark.offset, mark.name, made
        with self._opened() as database:
            row = database.execute(
                f'INSERT INTO marks VALUES (NULL{", ?" * 13}, 0)', values + more + last
            )
        assert row.lastrowid
        return row.lastrowid

    def undo(self, number: int) -> bool:
        """Return whether there is such a mark. One that it had replaced holds again."""
        with self._opened() as database:
            return bool(
                database.execute('UPDATE marks SET undone = 1 WHERE id = ?', [number]).rowcount
            )

    def of(self, label: str | None = None) -> list[Mark]:
        """Return those of a label, or all, newest first. Of two at one place, the newer holds."""
        if not (self.folder / FILE).exists():
            return []
        with self._opened() as database:
            rows = database.execute(
                'SELECT id, label, video, content, start, "end", is_right, encoder, vector, '
                'origin, "offset", name FROM marks WHERE NOT undone AND topic = coalesce(?, topic) '
                'ORDER BY id DESC',
                [label and _topic(label)],
            ).fetchall()
        marks, places = [], dict[tuple[str, str], list[Mark]]()
        for number, name, video, content, start, end, right, encoder, vector, *cut in rows:
            where = str(self.folder / os.fsdecode(video)), content, start, end
            mark = Mark(
                number, name, *where, bool(right), encoder, np.frombuffer(vector, '<f4'), *cut
            )
            newer = places.setdefault((_topic(name), mark.origin or content), [])
            if not any(each.is_at(*mark.span) for each in newer):
                newer.append(mark)
                marks.append(mark)
        return marks

    def renew(self, number: int, encoder: str, vector: np.ndarray) -> None:
        with self._opened() as database:
            values = encoder, vector.astype('<f4').tobytes(), number
            database.execute('UPDATE marks SET encoder = ?, vector = ? WHERE id = ?', values)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / FILE
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, _PATIENCE)) as database, database:
                (version,) = database.execute('PRAGMA user_version').fetchone()
                if version > FORMAT:
                    raise StorageError(f'{path} has the newer format {version}. Upgrade mmovar.')
                if not version:
                    database.execute(_TABLE)
                    database.execute(f'PRAGMA user_version = {FORMAT}')
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"The marks in {self.folder} can't be used ({error}). Make room, or give --marks a "
                'folder that is open to you.'
            ) from error


def _topic(label: str) -> str:
    return ' '.join(label.casefold().split())
