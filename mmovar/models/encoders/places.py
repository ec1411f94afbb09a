"""Where a model's files lie: in a folder, or in a repository on the hub."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors as hub_errors

from mmovar.errors import WeightsError
from mmovar.models.encoders.names import WAY_OUT
from mmovar.models.encoders.progress import Progress


class DownloadError(WeightsError):
    """A file can't be had now, though it may exist."""


class Place(ABC):
    """Files by their names."""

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


@dataclass(frozen=True)
class Repository(Place):
    """A file is downloaded once. After that it needs no connection, and doesn't change."""

    name: str

    def __str__(self) -> str:
        return f'The repository {self.name}'

    def find(self, filename: str) -> Path | None:
        try:
            if cached := huggingface_hub.try_to_load_from_cache(self.name, filename):
                # The cache also remembers which files a repository lacks.
                return Path(cached) if isinstance(cached, str) else None
            return Path(huggingface_hub.hf_hub_download(self.name, filename, tqdm_class=Progress))
        except Exception as error:  # The hub's HTTP library, which varies, raises its own kinds.
            if _is_absent(error):
                return None
            raise download_error(f'{filename} of the repository {self.name}', error) from error

    def first(self, *filenames: str) -> Path:
        try:
            return super().first(*filenames)
        except DownloadError:
            # The hub can't say whether it has a better file, so one from an earlier time will do.
            for filename in filenames:
                cached = huggingface_hub.try_to_load_from_cache(self.name, filename)
                if isinstance(cached, str):
                    return Path(cached)
            raise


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
