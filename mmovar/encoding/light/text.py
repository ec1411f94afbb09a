"""open_clip's text tower in NumPy, on weights that are mapped from a file."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import safe_open

from mmovar.catalog import Vocabulary
from mmovar.catalog.prompts.tokenizing import clip_tokenizer, stored_tokenizer
from mmovar.errors import WeightsError

TOKENIZER = 'tokenizer'
_TOKENS, _PLACES, _PROMPTS_AT_ONCE = 'token_embedding.weight', 'positional_embedding', 32
_GATES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    'quick': lambda x: 0.5 + 0.5 * np.tanh(0.851 * x),
    'tanh': lambda x: 0.5 + 0.5 * np.tanh((2 / np.pi) ** 0.5 * x * (1 + 0.044715 * x * x)),
    'none': lambda x: import_module('scipy.special').ndtr(x),
}


class TextTower(BaseModel):
    """What the weights don't say. ``gelu`` names its approximation."""

    depth: int
    heads: int
    eps: float
    gelu: str
    context_length: int
    vocabulary_size: int
    is_causal: bool
    tokenizer: dict[str, Any] | None

    def embed(self, file: Path, vocabulary: Vocabulary) -> np.ndarray:
        """Return each class at unit length, ``[K, D]``."""
        prompts = vocabulary.class_prompts()
        with safe_open(file, 'numpy') as weights:
            if self.tokenizer:
                tokenizer = stored_tokenizer(self.tokenizer, lambda: weights.get_tensor(TOKENIZER))
            else:
                tokenizer = clip_tokenizer(self.vocabulary_size)
            rows = tokenizer.rows(vocabulary.names, prompts, self.context_length)
            parts = [
                self._run(weights, rows[start : start + _PROMPTS_AT_ONCE], tokenizer.pad_id)
                for start in range(0, len(rows), _PROMPTS_AT_ONCE)
            ]
        starts = np.cumsum([0, *map(len, prompts[:-1])])
        return unit(np.add.reduceat(unit(np.concatenate(parts)), starts))

    def _run(self, weights: Any, rows: Sequence[list[int]], pad_id: int) -> np.ndarray:
        get = weights.get_tensor

        def look_up(name: str, places: Sequence[int]) -> np.ndarray:
            table = weights.get_slice(name)
            found = np.concatenate([table[place : place + 1] for place in places])
            if (_sums(found) != get(f'{name} sums')[places]).any():
                raise WeightsError(f'{name} is damaged.')
            return found

        def linear(name: str, x: np.ndarray, dot: str = '.') -> np.ndarray:
            return x @ get(f'{name}{dot}weight').T + get(f'{name}{dot}bias')

        def norm(name: str, x: np.ndarray) -> np.ndarray:
            x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.eps)
            return x * get(f'{name}.weight') + get(f'{name}.bias')

        length = max(map(len, rows)) if self.is_causal else self.context_length
        tokens = [token for ids in rows for token in ids + [pad_id] * (length - len(ids))]
        x = look_up(_TOKENS, tokens) + np.tile(look_up(_PLACES, range(length)), (len(rows), 1))
        mask = np.triu(np.full((length, length), -np.inf, 'f4'), 1) if self.is_causal else 0
        for block in (f'transformer.resblocks.{index}' for index in range(self.depth)):
            packed = linear(f'{block}.attn.in_proj', norm(f'{block}.ln_1', x), '_')
            q, k, v = packed.reshape(len(rows), length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
            mixed = softmax(q @ k.swapaxes(2, 3) / q.shape[3] ** 0.5 + mask) @ v
            x += linear(f'{block}.attn.out_proj', mixed.swapaxes(1, 2).reshape(x.shape))
            hidden = linear(f'{block}.mlp.c_fc', norm(f'{block}.ln_2', x))
            x += linear(f'{block}.mlp.c_proj', hidden * _GATES[self.gelu](hidden))
        ends = np.array([np.argmax(ids) if self.is_causal else length - 1 for ids in rows])
        x = norm('ln_final', x[np.arange(len(rows)) * length + ends])
        is_bare = 'text_projection' in weights.keys()  # noqa: SIM118  It is no dict.
        return x @ get('text_projection') if is_bare else linear('text_projection', x)


def with_checks(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A probe passes through all other weights, but through few of the tables' rows."""
    return weights | {f'{name} sums': _sums(weights[name]) for name in (_TOKENS, _PLACES)}


def _sums(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.uint32).sum(axis=1, dtype=np.uint32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's would take longer to import than a query does to embed."""
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)
