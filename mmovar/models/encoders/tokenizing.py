"""CLIP's tokenizer, which open_clip ships, and any other, which travels with the weights."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import tokenizers
from open_clip.tokenizer import SimpleTokenizer, get_clean_fn
from torch import Tensor

from mmovar.errors import WeightsError

_PARSED: dict[tuple[Any, ...], 'Tokenizer'] = {}


@dataclass(frozen=True)
class Tokenizer:
    """``encode`` maps a text to its ids, of which the last is the end token."""

    encode: Callable[[str], list[int]]
    pad_id: int


@cache
def clip_tokenizer(vocabulary_size: int) -> Tokenizer:
    """Return CLIP's. Untrained models of any family use it too, so ids wrap to fit the table."""
    bpe = SimpleTokenizer()

    def encode(text: str) -> list[int]:
        ids = [bpe.sot_token_id, *bpe.encode(text), bpe.eot_token_id]
        return [each % vocabulary_size for each in ids]

    return Tokenizer(encode, pad_id=0)


def tokenizer_record(content: bytes, pad_id: int, clean: str) -> dict[str, Any]:
    """Describe a ``tokenizer.json`` for an architecture. ``clean`` is open_clip's setting."""
    digest = hashlib.sha256(content).hexdigest()
    return dict(length=len(content), sha256=digest, pad_id=pad_id, clean=clean)


def stored_tokenizer(record: Mapping[str, Any], stored: Tensor) -> Tokenizer:
    """Return the tokenizer whose ``tokenizer.json`` is in these bytes."""
    key = record['sha256'], record['pad_id'], record['clean']
    if key not in _PARSED:
        content = stored.cpu().numpy().tobytes()
        if hashlib.sha256(content).hexdigest() != record['sha256']:
            raise WeightsError(
                "The tokenizer isn't the one that this model was built with. If the model is from "
                'a checkpoint, that is damaged; copy it again.'
            )
        parsed, clean = tokenizers.Tokenizer.from_buffer(content), get_clean_fn(record['clean'])
        parsed.no_padding()
        parsed.no_truncation()
        _PARSED[key] = Tokenizer(lambda text: parsed.encode(clean(text)).ids, record['pad_id'])
    return _PARSED[key]
