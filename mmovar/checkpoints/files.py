"""Checkpoint files: tensors and plain data, which PyTorch's safe loader opens.

Beside MMEngine's ``state_dict``, ``meta`` and optimizer state, the key ``mmovar`` holds the model's
description. A slim checkpoint is a safetensors file of the weights alone, with that entry as JSON
in its metadata, beside a ``checksum``.
"""

import io
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from mmovar.checkpoints.description import ModelDescription
from mmovar.errors import InputError, WeightsError
from mmovar.store.atomic import write_whole
from mmovar.store.integrity import check_intact, checksum, is_safetensors
from mmovar.store.migrations import CHECKPOINT_FORMAT

UNMIXED = 'unmixed_state_dict'


@dataclass(frozen=True)
class Checkpoint:
    """A model's weights, what they are the weights of, and MMEngine's record of their run.

    Attributes:
        unmixed: In a run's own files, the trained weights that mixing with CLIP has replaced.
    """

    weights: dict[str, Tensor]
    description: ModelDescription
    meta: dict[str, Any] = field(default_factory=dict)
    unmixed: dict[str, Tensor] | None = None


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
    content = read_safely(path)
    entry = content.get('mmovar') if isinstance(content, dict) else None
    if not isinstance(entry, dict) or 'state_dict' not in content:
        raise WeightsError(
            f"{path} is another program's file, not an mmovar checkpoint. `mmovar convert` reads "
            "ViFi-CLIP's and several others; CLIP's own weights go in --clip, or in a "
            "config's model.clip.weights."
        )
    if entry.get('format') not in range(1, CHECKPOINT_FORMAT + 1):
        raise WeightsError(
            f'{path} has the newer checkpoint format {entry.get("format")}, and this '
            f'release reads up to {CHECKPOINT_FORMAT}. Upgrade mmovar.'
        )
    try:
        description = ModelDescription.from_dict(entry)
    except (KeyError, TypeError, ValueError, InputError) as error:
        raise WeightsError(f"{path} can't be used: it describes no model ({error!r}).") from error
    meta, unmixed = content.get('meta', {}), content.get(UNMIXED)
    return Checkpoint(content['state_dict'], description, meta, unmixed)


def read_safely(path: str | Path, stand_in: Callable[[str], Any] | None = None) -> Any:
    """Open a file with a safe loader, leaving the tensors on disk until used.

    ``stand_in`` gives a harmless class for the name of each one that is pickled in it.
    """
    if Path(path).is_dir():
        names = ', '.join(sorted(file.name for file in Path(path).glob('[!.]*.pth'))) or 'none'
        raise WeightsError(
            f'{path} is a folder. Name a checkpoint in it (it has: {names}), or write the model '
            f'that its recipe tests: mmovar average {path} -o model.pth'
        )
    if not Path(path).is_file():
        raise WeightsError(f'There is no checkpoint at {path}.')
    with Path(path).open('rb') as file:
        if not (b'PK'.startswith(file.read(2)) or is_safetensors(path)):
            raise WeightsError(f'{path} is not a PyTorch checkpoint.')
    check_intact(path)
    if is_safetensors(path):
        with safetensors.safe_open(path, 'pt') as slim:
            entry = json.loads((slim.metadata() or {}).get('mmovar', 'null'))
        return dict(state_dict=safetensors.torch.load_file(path), mmovar=entry)
    try:
        allowed: list[Any] = []
        if stand_in:
            unsafe = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            allowed = [(stand_in(name), name) for name in unsafe]
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        way_out = (
            'If you trust it, load it in its own project, and save it again without its config.'
            if stand_in
            else "mmovar's checkpoints hold none; for a peer's, use `mmovar convert`."
        )
        raise WeightsError(
            f"{path} holds Python objects that could run code, so it wasn't loaded. {way_out}"
        ) from error
    except RuntimeError as error:
        raise WeightsError(f'{path} is damaged, or not a PyTorch checkpoint.') from error


def _as_slim(weights: dict[str, Tensor], entry: str) -> bytes:
    # The format has no strides, and no weights that share memory.
    weights = {name: w.clone(memory_format=torch.contiguous_format) for name, w in weights.items()}
    return safetensors.torch.save(weights, dict(mmovar=entry, checksum=checksum(weights, entry)))
