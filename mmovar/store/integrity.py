"""Notice a damaged checkpoint, which PyTorch and safetensors would load without a word."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from mmovar.errors import WeightsError

# How a file of PyTorch before 1.6 starts, as do many in MMAction2's zoo. It has no checksum.
_BARE_PICKLE = b'\x80\x02\x8a\x0a'


def check_intact(path: str | Path) -> None:
    """Refuse a full or a slim checkpoint that isn't as it was written."""
    try:
        is_intact = _is_intact_slim(path) if is_safetensors(path) else _is_intact_archive(path)
    except (PermissionError, MemoryError):
        raise
    except Exception:  # Each spoilt field raises its own kind.
        is_intact = False
    if not is_intact:
        raise WeightsError(
            f'{path} is cut off or damaged. Copy it again, or use an earlier checkpoint.'
        )


def is_safetensors(path: str | Path) -> bool:
    """Such a file starts with its header's length in 8 bytes, and then that header's JSON."""
    with Path(path).open('rb') as file:
        start = file.read(9)
    is_stump = len(start) < 9 and Path(path).suffix.lower() == '.safetensors'
    return is_stump or start[4:] == b'\0\0\0\0{'


def checksum(weights: Mapping[str, Tensor], entry: str) -> str:
    """Return the CRC-32 of a slim checkpoint's description and weights."""
    total = zlib.crc32(entry.encode())
    for name, weight in sorted(weights.items()):
        total = zlib.crc32(f'{name} {weight.dtype} {list(weight.shape)}'.encode(), total)
        total = zlib.crc32(weight.detach().cpu().flatten().view(torch.uint8).numpy().data, total)
    return f'{total:08x}'


def _is_intact_archive(path: str | Path) -> bool:
    """PyTorch saves a CRC-32 with each record, unless a program had it leave all 0."""
    with Path(path).open('rb') as file:
        if file.read(len(_BARE_PICKLE)) == _BARE_PICKLE:
            return True
    with zipfile.ZipFile(path) as archive:
        return not any(each.CRC for each in archive.infolist()) or archive.testzip() is None


def _is_intact_slim(path: str | Path) -> bool:
    """The first release wrote no checksum."""
    with safetensors.safe_open(path, 'pt') as file:
        metadata = file.metadata() or {}
        json.loads(metadata.get('mmovar', 'null'))
    if not {'checksum', 'mmovar'} <= metadata.keys():
        return True
    return metadata['checksum'] == checksum(safetensors.torch.load_file(path), metadata['mmovar'])
