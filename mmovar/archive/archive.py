"""Index many videos once, and search them in words."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout

from mmovar.archive.changes import changes
from mmovar.archive.hits import Hit, best_moments
from mmovar.archive.settings import FILE, Settings
from mmovar.archive.table import FrameTable
from mmovar.atomic import PARTIAL_PREFIX
from mmovar.errors import InputError
from mmovar.video import VideoError, probe
from mmovar.video.files import StrPath

if TYPE_CHECKING:
    from mmovar.archive.embedding import Embedder

MAX_HITS = 1000
_USUAL_MODEL, _USUAL_SECONDS = 'clip', 1.0
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.04, 600
_LOCKS = 1024


@dataclass(frozen=True)
class Update:
    """How many videos this process added and removed, and those that it couldn't read."""

    added: int
    removed: int
    unreadable: tuple[VideoError, ...]


class Archive:
    """The index in a folder. Its model is loaded when it is first needed.

    Args:
        index: The folder, which ``update`` makes.
        model: As for ``Predictor``. By default the index's own, and for a new one OpenAI's CLIP.
        every: The seconds between frames. By default the index's own, and for a new one 1.
        device: By default a GPU, if there is one.
        fast: Make a new index as with ``--fast``. An index stays as it was made.
    """

    def __init__(
        self,
        index: StrPath,
        *,
        model: StrPath | None = None,
        every: float | None = None,
        device: str | None = None,
        fast: bool = False,
    ) -> None:
        if every is not None and not _SHORTEST_SECONDS <= every <= _LONGEST_SECONDS:
            raise InputError(
                f'--every is {every}. Give {_SHORTEST_SECONDS} to {_LONGEST_SECONDS} seconds.'
            )
        self._folder, self._every, self._device, self._fast = Path(index), every, device, fast
        self._model = None if model is None else _lasting_name(model)
        self._table = FrameTable(self._folder)
        self._loaded: Embedder | None = None

    @property
    def model(self) -> str:
        """What the index was made with."""
        return self._settings().model

    def update(
        self, paths: Sequence[StrPath], progress: Callable[[float], object] = lambda share: None
    ) -> Update:
        """Add the new and changed videos among these files and folders, and drop deleted ones.

        Any number of processes may do this at once. Each takes the videos that no other has taken.

        Args:
            paths: Videos, and folders to look in.
            progress: Is told the share of the videos that is done, from 0 to 1.
        """
        if isinstance(paths, str | os.PathLike):
            paths = [paths]
        settings = self._stored_settings()
        indexed = self._table.videos()
        found, stale, errors = changes(paths, indexed)
        if settings and self._model not in (None, settings.model):
            self._embedder()
            replace(settings, model=self._model).write(self._folder)
        pending = {}
        for key in (key for key in found if key not in indexed):
            try:
                pending[key] = probe(found[key]).duration
            except VideoError as error:
                errors.append(error)
        period = self._started().period if pending else None
        if stale:
            self._table.remove(stale)
        added = 0
        progress(0)
        for done, key in enumerate(self._claim(list(pending))):

            def show(seconds: float, done: int = done, key: int = key) -> None:
                progress((done + min(seconds / (pending[key] or np.inf), 1)) / len(pending))

            if period and not self._table.videos([key]):
                try:
                    self._table.add(
                        key, found[key], self._embedder().along(found[key], period, show)
                    )
                    added += 1
                except VideoError as error:
                    errors.append(error)
        if settings or pending:
            self._table.tidy()
        kept = set(found.values())
        return Update(added, sum(indexed[key] not in kept for key in stale), tuple(errors))

    def search(self, words: str, *, top_k: int = 10, prompt: str = 'name') -> list[Hit]:
        """Return the moments that best match the words, as typed or in a ``prompt``."""
        self._check_search(top_k)
        if not (isinstance(words, str) and words.strip()):
            raise InputError('Say what to look for, such as "a person falls".')
        return self._hits(self._embedder().words(words, prompt), top_k)

    def search_like(self, video: StrPath, *, top_k: int = 10) -> list[Hit]:
        """Return the moments that look most like a clip, such as ``'long.mp4#t=12,15'``."""
        self._check_search(top_k)
        probe(video)
        return self._hits(self._embedder().clip(video), top_k)

    def videos(self) -> list[str]:
        """Return the paths of the indexed videos, sorted."""
        self._settings()
        return sorted(self._table.videos().values())

    def _check_search(self, top_k: int) -> None:
        self._settings()
        if not 1 <= top_k <= MAX_HITS:
            raise InputError(f'{top_k} hits are asked for. Ask for 1 to {MAX_HITS:,}.')

    def _hits(self, query: np.ndarray, top_k: int) -> list[Hit]:
        return best_moments(self._table, query, top_k, float(self._settings().period))

    def _claim(self, keys: list[int]) -> Iterator[int]:
        """Yield each key while holding its lock. Those that others hold come last."""
        for patience in (0, -1):
            waiting = []
            for key in keys:
                waiting.append(key)
                lock = FileLock(self._folder / 'locks' / str(key % _LOCKS))
                with suppress(Timeout), lock.acquire(patience):
                    yield waiting.pop()
            keys = waiting

    def _stored_settings(self) -> Settings | None:
        names = {path.name for path in self._folder.glob('*')} - {'locks'}
        settings = Settings.read(self._folder)
        in_the_way = any(not name.startswith((PARTIAL_PREFIX, FILE)) for name in names)
        if settings is None and (in_the_way or self._folder.is_file()):
            raise InputError(f'{self._folder} is no index, and is not empty. Name another folder.')
        if settings and self._every not in (None, settings.every):
            raise InputError(
                f'{self._folder} has a frame every {settings.every:g} s, and not every '
                f'{self._every:g}. Leave out --every, or name another folder.'
            )
        if settings and self._fast and not settings.fast:
            raise InputError(
                f'{self._folder} was made without --fast. Leave it out, or name another folder.'
            )
        return settings

    def _settings(self) -> Settings:
        if (settings := Settings.read(self._folder)) is None:
            raise InputError(
                f'There is no index in {self._folder}. Make one: mmovar index VIDEOS --index '
                f'{self._folder}'
            )
        return settings

    def _started(self) -> Settings:
        """Start the index, unless another process has, and check that the model is its own."""
        fingerprint = self._embedder().fingerprint
        with FileLock(self._folder / 'locks' / 'writing'):
            if self._stored_settings() is None:
                model, every = self._model or _USUAL_MODEL, self._every or _USUAL_SECONDS
                Settings(model, fingerprint, every, self._fast).write(self._folder)
        self._embedder()
        return self._settings()

    def _embedder(self) -> 'Embedder':
        from mmovar.archive.embedding import Embedder  # It brings PyTorch.

        settings = Settings.read(self._folder)
        name = self._model or (settings.model if settings else _USUAL_MODEL)
        fast = settings.fast if settings else self._fast
        self._loaded = self._loaded or Embedder(name, self._device, fast)
        if settings and settings.fingerprint != self._loaded.fingerprint:
            now = 'has changed since' if name == settings.model else f'is not {name}'
            raise InputError(
                f'{self._folder} was made with {settings.model}, which {now}. Use the model that '
                'made it, or index into another folder.'
            )
        return self._loaded


def _lasting_name(model: StrPath) -> str:
    """Name a model so that it is found from any working directory."""
    path = Path(model).expanduser()
    is_local = path.is_file() or any(path.glob('*config.json'))
    return str(path.absolute()) if is_local else os.fspath(model)
