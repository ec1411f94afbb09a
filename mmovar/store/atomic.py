"""Write a file so that a crash leaves either the old one or the new one."""

import errno
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mmovar.errors import InputError

PARTIAL_PREFIX = '.partial.'
LONGEST_NAME_PART = 50


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}')
    try:
        yield partial
        with partial.open('rb') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file's content in one step, or say why that can't be done."""
    data = content.encode(errors='surrogateescape') if isinstance(content, str) else content
    try:
        with replacing(path) as partial:
            partial.write_bytes(data)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        way_out = 'Make room, or use another disk' if is_full else 'Use a folder open to you'
        raise InputError(f"{path} can't be written ({error.strerror}). {way_out}.") from error


def name_part(text: str) -> str:
    """Join a user's words to something that is safe in a file's name."""
    return '_'.join(re.findall(r'\w+', text))


def check_outputs(paths: Sequence[Path], suffixes: Sequence[str] | None = None) -> None:
    """Refuse, before any work, files of an unknown kind, in the way, or out of reach."""
    for path in paths:
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: the file's name must end in one of {', '.join(suffixes)}.")
        if os.path.lexists(path):
            raise InputError(f'{path} exists. Remove it, or choose another name.')
        folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path} can't be written: {folder} is no folder open to you.")
