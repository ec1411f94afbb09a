"""Where a model's files lie: in a folder, or in a repository on the hub."""

import json
import re
import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub import errors as hub_errors

from mmovar.errors import WeightsError
from mmovar.models.encoders.names import PINNED_COMMITS, WAY_OUT
from mmovar.models.encoders.progress import Progress

COMMIT = re.compile('[0-9a-f]{40}')


class DownloadError(WeightsError):
    """A file can't be had now, though it may exist."""


class Place(ABC):
    """Files by their names."""

    revision: str | None = None

    @abstractmethod
    def find(self, filename: str) -> Path | None:
        """Return a file's path on this machine, or None if the place has no such file."""

    def first(self, *filenames: str) -> Path:
        """Return the first of these files that the place has."""
        for filename in filenames:
            if path := self.find(filename):
                return path
        raise WeightsError(f'{self} has no {" or ".join(filenames)}. {WAY_OUT}')

    def settings(self, filename: str) -> dict[str, Any]:
        """Read a JSON file, which is empty if it isn't there."""
        if not (path := self.find(filename)):
            return {}
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise WeightsError(
                f'{path} holds no JSON settings ({error}). Copy it again.'
            ) from error


@dataclass(frozen=True)
class Folder(Place):
    path: Path

    def __str__(self) -> str:
        return f'The folder {self.path}'

    def find(self, filename: str) -> Path | None:
        return path if (path := self.path / filename).is_file() else None


@dataclass
class Repository(Place):
    """The files of one commit. Each is downloaded once, and then needs no connection.

    Without a ``revision``, that is the commit which was first used on this machine: the pinned one
    where the hub has it, and otherwise the newest. A ref of our own in the hub's cache remembers
    it, since any program that fetches a newer commit moves ``main``.
    """

    name: str
    revision: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self._is_named = self.revision is not None
        with suppress(OSError):
            self.revision = self.revision or self._own_ref.read_text().strip() or None

    def __str__(self) -> str:
        return f'The repository {self.name}'

    def find(self, filename: str) -> Path | None:
        wanted = self.revision or PINNED_COMMITS.get(self.name)
        try:
            path = self._at(filename, wanted) if wanted else self._fetch(filename, 'main')
        except Exception as error:  # The hub's HTTP library, which varies, raises its own kinds.
            if _is_absent(error):
                return None
            at = f' at {self.revision}' if self.revision else ''
            raise download_error(f'{filename} of the repository {self.name}{at}', error) from error
        if path and (commit := _commit_of(path)) and commit != self.revision:
            if wanted and not self.revision and commit != wanted:
                message = f"{self} can't be had at {wanted[:7]}, so {commit[:7]} takes its place."
                warnings.warn(message, stacklevel=2)
            self._keep_to(commit)
        return path

    def first(self, *filenames: str) -> Path:
        try:
            return super().first(*filenames)
        except DownloadError:
            # The hub can't say whether it has a better file, so one from an earlier time will do.
            if name := self.downloaded(*filenames):
                return super().first(name)
            raise

    def downloaded(self, *filenames: str) -> str | None:
        """Return the first of these files that needs no connection."""
        revisions = [self.revision] if self.revision else [PINNED_COMMITS.get(self.name), 'main']
        for revision, filename in product(revisions, filenames):
            if isinstance(self._cached(filename, revision), str):
                return filename
        return None

    def _at(self, filename: str, revision: str) -> Path | None:
        try:
            is_commit = COMMIT.fullmatch(revision)
            return self._fetch(filename, revision) if is_commit else self._get(filename, revision)
        except hub_errors.RemoteEntryNotFoundError:
            return None
        except Exception:
            # The hub may have dropped the commit, and a mirror may serve only the branch.
            if not self.revision:
                return self._fetch(filename, 'main')
            if _commit_of(path := self._get(filename, 'main')) not in (revision, None):
                raise LookupError('the hub lacks that revision, or is out of reach') from None
            return path

    def _fetch(self, filename: str, revision: str) -> Path | None:
        if cached := self._cached(filename, revision):
            # The cache also remembers which files a commit lacks.
            return Path(cached) if isinstance(cached, str) else None
        return self._get(filename, revision)

    def _cached(self, filename: str, revision: str | None) -> object:
        return huggingface_hub.try_to_load_from_cache(self.name, filename, revision=revision)

    def _get(self, filename: str, revision: str) -> Path:
        download = huggingface_hub.hf_hub_download
        return Path(download(self.name, filename, revision=revision, tqdm_class=Progress))

    def _keep_to(self, commit: str) -> None:
        self.revision = commit
        if not self._is_named:
            with suppress(OSError):  # A shared cache may be read-only.
                self._own_ref.parent.mkdir(exist_ok=True)
                self._own_ref.write_text(commit)

    @property
    def _own_ref(self) -> Path:
        folder = 'models--' + self.name.replace('/', '--')
        return Path(constants.HF_HUB_CACHE, folder, 'refs', 'mmovar')


def _commit_of(path: Path) -> str | None:
    """The cache keeps each commit's files in ``snapshots/COMMIT``."""
    return next((each.name for each in path.parents if each.parent.name == 'snapshots'), None)


def _is_absent(error: BaseException) -> bool:
    """Whether the hub answered that the repository has no such file."""
    if isinstance(error, hub_errors.LocalEntryNotFoundError):
        # A mirror's 404 lacks the header by which the hub's library would know it.
        return getattr(getattr(error.__cause__, 'response', None), 'status_code', None) == 404
    return isinstance(error, hub_errors.EntryNotFoundError)


def download_error(what: str, error: BaseException) -> DownloadError:
    """Say what couldn't be downloaded, and why."""
    if isinstance(error, hub_errors.GatedRepoError):
        cause = 'it is gated, so accept its terms on the hub and run `hf auth login`'
    elif isinstance(error, hub_errors.RepositoryNotFoundError):
        cause = 'the hub has no public repository of that name, and it is no folder here'
    else:
        first = error.__cause__ or error
        cause = f'{type(first).__name__}: {" ".join(str(first).split()).rstrip(".")}'
    return DownloadError(
        f"{what} could not be downloaded ({cause}). Without a connection, copy the model's folder "
        'or file to this machine, and set --model or model.clip.weights to its path.'
    )
