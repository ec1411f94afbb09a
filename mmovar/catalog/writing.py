"""Writing files that are either whole or absent."""

import os
from pathlib import Path

from mmovar.errors import InputError


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, making its folder if need be."""
    data = content.encode(errors='surrogateescape') if isinstance(content, str) else content
    partial = path.with_name(f'.{path.name}.{os.getpid()}.part')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path} can't be written ({error.strerror}). Use a folder that you can write to; "
            'it may hold links to the videos.'
        ) from error
