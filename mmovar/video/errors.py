"""What can be wrong with a video."""

import os

from mmovar.errors import MmovarError
from mmovar.video.addresses import is_address, without_secrets
from mmovar.video.files import StrPath


class VideoError(MmovarError):
    """The video at ``path`` can't be used, because of ``cause``.

    A single argument is a whole message, and ``path`` is then empty: that is how PyTorch's loader
    raises a worker's error again.
    """

    def __init__(self, path: StrPath, cause: str | None = None) -> None:
        path = os.fspath(path)
        path = without_secrets(path) if is_address(path) and cause else path
        self.path, self.cause = ('', path) if cause is None else (path, cause)
        super().__init__(self.path, self.cause)

    def __str__(self) -> str:
        return f'{self.path}: {self.cause}' if self.path else self.cause


class FrameIndexError(VideoError, IndexError):
    """The video has no frame of that number."""


class VideoWarning(UserWarning):
    """A video is cut short or damaged, and only the frames that it has are used."""
