"""The checkpoint format: tensors and plain data, which PyTorch's safe loader opens.

Beside MMEngine's ``state_dict``, ``meta`` and optimizer state, the key ``mmovar`` holds:

- ``format``: this format's version;
- ``version``: the release that wrote the file;
- ``model``: the model's config, with CLIP's architecture and the normalisation spelled out;
- ``test_pipeline`` and ``prompts``: how the model expects videos and class names;
- ``as_published``: the lineage whose set-up it was trained in, if any;
- ``beta``: the fine-tuned share, if the encoders have been mixed with CLIP's.

A slim checkpoint is a safetensors file of the weights alone, with that entry as JSON in its
metadata, under the same key.
"""

import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from mmengine.config import Config

from mmovar import __version__
from mmovar.atomic import replacing
from mmovar.errors import InputError, WeightsError

FORMAT = 1
Checkpoint = dict[str, Any]


def describe(config: Config, model: Any) -> dict[str, Any]:
    """Return the ``mmovar`` entry for a recognizer that was built from ``config``."""
    dataset = (config.get('test_dataloader') or {}).get('dataset', {})
    pipeline = dataset.get('pipeline') or config.get('test_pipeline') or []
    attached = [step for step in pipeline if 'AttachVocabulary' in str(step['type'])]
    settings = dict(config.model)
    if 'clip' in settings:  # A stock recognizer has none.
        clip = dict(architecture=model.clip.architecture, weights=model.clip.weights)
        settings.update(clip=clip, data_preprocessor=model.preprocessing)
    description = dict(
        format=FORMAT,
        version=__version__,
        model=settings,
        test_pipeline=[step for step in pipeline if step not in attached],
        prompts=(attached[-1] if attached else dataset).get('prompts'),
        as_published=config.get('as_published'),
        beta=None,
    )
    return json.loads(json.dumps(description, default=_refuse_object))


def write_checkpoint(checkpoint: Checkpoint, path: str | Path) -> None:
    """Write a checkpoint, and a slim one if the suffix is ``.safetensors``."""
    with replacing(path) as partial, partial.open('wb') as file:
        if partial.suffix.lower() == '.safetensors':
            file.write(_as_slim(checkpoint))
        else:
            torch.save(checkpoint, file)


def read_checkpoint(path: str | Path) -> Checkpoint:
    """Open a checkpoint without executing anything in it, or say what is wrong with it."""
    checkpoint = _read_slim(path) if _is_safetensors(path) else read_safely(path)
    description = checkpoint.get('mmovar') if isinstance(checkpoint, dict) else None
    if not isinstance(description, dict) or 'state_dict' not in checkpoint:
        raise WeightsError(
            f"{path} is another program's file, not an mmovar checkpoint. `mmovar convert` reads "
            "ViFi-CLIP's, FROSTER's and Open-VCLIP's; CLIP's own weights go in model.clip.weights."
        )
    if description.get('format') not in range(1, FORMAT + 1):
        raise WeightsError(
            f'{path} has the newer checkpoint format {description.get("format")}, and this '
            f'release reads up to {FORMAT}. Upgrade mmovar.'
        )
    return checkpoint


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
        fault = 'is cut off; copy it again' if started else 'is not a PyTorch checkpoint'
        raise WeightsError(f'{path} {fault}.')
    try:
        return torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} holds Python objects that could run code, so it wasn't loaded. mmovar's "
            "checkpoints hold none; for a peer's, use `mmovar convert`."
        ) from error
    except RuntimeError as error:
        raise WeightsError(f'{path} is damaged, or not a PyTorch checkpoint.') from error


def check_same_model(stored: Mapping[str, Any], built: Mapping[str, Any]) -> None:
    """Refuse two model configs whose weights could fit each other but mean something else."""
    if ('clip' in stored) != ('clip' in built):
        raise WeightsError(
            f"The checkpoint is another model's: it is of {stored['type']}, and the config has "
            f'{built["type"]}. Use the config that it was trained with.'
        )
    if 'clip' in stored and stored['clip']['architecture'] != built['clip']['architecture']:
        raise WeightsError(
            "The checkpoint is another model's: its CLIP has another architecture than the "
            f"config's, and came from {stored['clip']['weights']!r}. Set model.clip as in training."
        )
    if stored['backbone']['type'] != built['backbone']['type']:
        raise WeightsError(
            f"The checkpoint is another model's: its backbone is {stored['backbone']['type']}, "
            f"and the config's is {built['backbone']['type']}. Use the config that it was trained "
            'with; to fine-tune from it, set start_from.'
        )


def _as_slim(checkpoint: Checkpoint) -> bytes:
    # The format has no strides, and no weights that share memory.
    weights = {
        name: weight.clone(memory_format=torch.contiguous_format)
        for name, weight in checkpoint['state_dict'].items()
    }
    return safetensors.torch.save(weights, dict(mmovar=json.dumps(checkpoint['mmovar'])))


def _is_safetensors(path: str | Path) -> bool:
    """Such a file starts with its header's length in 8 bytes, and then that header's JSON."""
    if not Path(path).is_file():
        return False
    with Path(path).open('rb') as file:
        start = file.read(9)
    is_stump = len(start) < 9 and Path(path).suffix.lower() == '.safetensors'
    return is_stump or start[4:] == b'\0\0\0\0{'


def _read_slim(path: str | Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, 'pt') as file:
            description = json.loads((file.metadata() or {}).get('mmovar', 'null'))
        weights = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise WeightsError(f'{path} is cut off or damaged; copy it again.') from error
    return dict(state_dict=weights, meta={}, mmovar=description)


def _refuse_object(value: object) -> None:
    raise InputError(
        f'A checkpoint stores its config as plain data, which {value!r} is not. '
        'Name parts by their registered names, and give paths as strings.'
    )
