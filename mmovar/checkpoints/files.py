"""Checkpoint files: tensors and plain data, which PyTorch's safe loader opens.

Beside MMEngine's ``state_dict``, ``meta`` and optimizer state, the key ``mmovar`` holds the model's
description. A slim checkpoint is a safetensors file of the weights alone, with that entry as JSON
in its metadata, beside a ``checksum``. The first release wrote none.
"""

import io
import json
import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from mmovar.atomic import write_whole
from mmovar.checkpoints.description import FORMAT, ModelDescription
from mmovar.checkpoints.integrity import checksum, is_sound_archive
from mmovar.errors import InputError, WeightsError


@dataclass(frozen=True)
class Checkpoint:
    """A model's weights, what they are the weights of, and MMEngine's record of their run."""

    weights: dict[str, Tensor]
    description: ModelDescription
    meta: dict[str, Any] = field(default_factory=dict)


def write_checkpoint(checkpoint: Checkpoint, path: str | Path) -> None:
    """Write a checkpoint, and a slim one if the suffix is ``.safetensors``."""
    path, entry = Path(path), checkpoint.description.to_dict()
    if path.suffix.lower() == '.safetensors':
        write_whole(path, _as_slim(checkpoint.weights, json.dumps(entry)))
        return
    # Writing to a file, PyTorch would hide a full disk behind an error of its own.
    content = io.BytesIO()
    torch.save(dict(state_dict=checkpoint.weights, meta=checkpoint.meta, mmovar=entry), content)
    write_whole(path, content.getvalue())


def read_checkpoint(path: str | Path) -> Checkpoint:
    """Open a checkpoint without executing anything in it, or say what is wrong with it."""
    content = _read_slim(path) if _is_safetensors(path) else read_safely(path)
    entry = content.get('mmovar') if isinstance(content, dict) else None
    if not isinstance(entry, dict) or 'state_dict' not in content:
        raise WeightsError(
            f"{path} is another program's file, not an mmovar checkpoint. `mmovar convert` reads "
            "ViFi-CLIP's, FROSTER's and Open-VCLIP's; CLIP's own weights go in model.clip.weights."
        )
    if entry.get('format') not in range(1, FORMAT + 1):
        raise WeightsError(
            f'{path} has the newer checkpoint format {entry.get("format")}, and this '
            f'release reads up to {FORMAT}. Upgrade mmovar.'
        )
    try:
        description = ModelDescription.from_dict(entry)
    except (KeyError, TypeError, ValueError, InputError) as error:
        raise WeightsError(f"{path} can't be used: it describes no model ({error!r}).") from error
    return Checkpoint(content['state_dict'], description, content.get('meta', {}))


def read_safely(path: str | Path) -> Any:
    """Open any file of PyTorch's with its safe loader, leaving the tensors on disk until used."""
    if Path(path).is_dir():
        names = ', '.join(sorted(file.name for file in Path(path).glob('[!.]*.pth'))) or 'none'
        raise WeightsError(f'{path} is a folder. Name a checkpoint in it (it has: {names}).')
    if not Path(path).is_file():
        raise WeightsError(f'There is no checkpoint at {path}.')
    if not zipfile.is_zipfile(path):
        with Path(path).open('rb') as file:
            started = b'PK'.startswith(file.read(2))
        fault = 'is cut off or damaged; copy it again' if started else 'is not a PyTorch checkpoint'
        raise WeightsError(f'{path} {fault}.')
    if not is_sound_archive(path):
        raise _damaged(path)
    try:
        return torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} holds Python objects that could run code, so it wasn't loaded. mmovar's "
            "checkpoints hold none; for a peer's, use `mmovar convert`."
        ) from error
    except RuntimeError as error:
        raise WeightsError(f'{path} is damaged, or not a PyTorch checkpoint.') from error


def _as_slim(weights: dict[str, Tensor], entry: str) -> bytes:
    # The format has no strides, and no weights that share memory.
    weights = {name: w.clone(memory_format=torch.contiguous_format) for name, w in weights.items()}
    return safetensors.torch.save(weights, dict(mmovar=entry, checksum=checksum(weights, entry)))


def _is_safetensors(path: str | Path) -> bool:
    """Such a file starts with its header's length in 8 bytes, and then that header's JSON."""
    if not Path(path).is_file():
        return False
    with Path(path).open('rb') as file:
        start = file.read(9)
    is_stump = len(start) < 9 and Path(path).suffix.lower() == '.safetensors'
    return is_stump or start[4:] == b'\0\0\0\0{'


def _read_slim(path: str | Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, 'pt') as file:
            metadata = file.metadata() or {}
        weights, entry = safetensors.torch.load_file(path), metadata.get('mmovar', 'null')
        content = dict(state_dict=weights, mmovar=json.loads(entry))
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise WeightsError(f'{path} is cut off or damaged; copy it again.') from error
    if (
        content['mmovar']
        and 'checksum' in metadata
        and metadata['checksum'] != checksum(weights, entry)
    ):
        raise _damaged(path)
    return content


def _damaged(path: str | Path) -> WeightsError:
    return WeightsError(
        f"{path} is damaged: its content doesn't match its checksum. Copy it again, or use an "
        'earlier checkpoint.'
    )
