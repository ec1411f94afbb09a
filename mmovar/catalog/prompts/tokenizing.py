"""CLIP's tokenizer, which open_clip ships, and any other, which travels with the weights."""

import builtins
import hashlib
import runpy
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tokenizers

from mmovar.errors import WeightsError

_PARSED: dict[tuple[Any, ...], 'Tokenizer'] = {}


@dataclass(frozen=True)
class Tokenizer:
    """``encode`` maps a text to its ids, of which the last is the end token."""

    encode: Callable[[str], list[int]]
    pad_id: int

    def rows(
        self, names: Sequence[str], prompts: Sequence[Sequence[str]], length: int
    ) -> list[list[int]]:
        """Encode each class's prompts, and warn of those that don't fit in so many tokens."""
        rows = []
        for name, texts in zip(names, prompts, strict=True):
            encoded = [self.encode(text) for text in texts]
            if any(len(ids) > length for ids in encoded):
                warnings.warn(
                    f"A prompt for the class {name!r} is longer than the text encoder's {length} "
                    'tokens, and its end is cut off. Shorten it.',
                    stacklevel=2,
                )
            rows += [ids[:-1][: length - 1] + ids[-1:] for ids in encoded]
        return rows


@cache
def _of_open_clip() -> Mapping[str, Any]:
    """Its tokenizer's module would spend seconds on importing PyTorch, only to name two types."""
    if 'torch' in sys.modules or not (package := find_spec('open_clip')):
        return vars(import_module('open_clip.tokenizer'))

    def without_torch(name: str, *arguments: Any) -> Any:
        types = SimpleNamespace(Tensor=object, LongTensor=object)
        return types if name == 'torch' else __import__(name, *arguments)

    start = dict(__builtins__=vars(builtins) | dict(__import__=without_torch))
    return runpy.run_path(str(Path(str(package.origin)).with_name('tokenizer.py')), start)


@cache
def clip_tokenizer(vocabulary_size: int) -> Tokenizer:
    """Return CLIP's. Untrained models of any family use it too, so ids wrap to fit the table."""
    bpe = _of_open_clip()['SimpleTokenizer']()

    def encode(text: str) -> list[int]:
        ids = [bpe.sot_token_id, *bpe.encode(text), bpe.eot_token_id]
        return [each % vocabulary_size for each in ids]

    return Tokenizer(encode, pad_id=0)


def tokenizer_record(content: bytes, pad_id: int, clean: str) -> dict[str, Any]:
    """Describe a ``tokenizer.json`` for an architecture. ``clean`` is open_clip's setting."""
    digest = hashlib.sha256(content).hexdigest()
    return dict(length=len(content), sha256=digest, pad_id=pad_id, clean=clean)


def stored_tokenizer(record: Mapping[str, Any], stored: Callable[[], np.ndarray]) -> Tokenizer:
    """Return the tokenizer whose ``tokenizer.json`` is in these bytes."""
    key = record['sha256'], record['pad_id'], record['clean']
    if key not in _PARSED:
        content = stored().tobytes()
        if hashlib.sha256(content).hexdigest() != record['sha256']:
            raise WeightsError(
                "The tokenizer isn't the one that this model was built with. If the model is from "
                'a checkpoint, that is damaged; copy it again.'
            )
        parsed = tokenizers.Tokenizer.from_buffer(content)
        clean = _of_open_clip()['get_clean_fn'](record['clean'])
        parsed.no_padding()
        parsed.no_truncation()
        _PARSED[key] = Tokenizer(lambda text: parsed.encode(clean(text)).ids, record['pad_id'])
    return _PARSED[key]
