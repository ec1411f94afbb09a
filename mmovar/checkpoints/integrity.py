"""Notice a damaged checkpoint, which PyTorch and safetensors would load without a word."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor


def is_sound_archive(path: str | Path) -> bool:
    """Check each record of PyTorch's zip against the CRC-32 that it has always been saved with."""
    try:
        with zipfile.ZipFile(path) as archive:
            # A program can have PyTorch leave them out, and they are then all 0.
            return not any(each.CRC for each in archive.infolist()) or archive.testzip() is None
    except Exception:  # Each spoilt field of a zip raises its own kind.
        return False


def checksum(weights: Mapping[str, Tensor], entry: str) -> str:
    """Return the CRC-32 of a slim checkpoint's description and weights."""
    total = zlib.crc32(entry.encode())
    for name, weight in sorted(weights.items()):
        total = zlib.crc32(f'{name} {weight.dtype} {list(weight.shape)}'.encode(), total)
        total = zlib.crc32(weight.detach().cpu().flatten().view(torch.uint8).numpy().data, total)
    return f'{total:08x}'
