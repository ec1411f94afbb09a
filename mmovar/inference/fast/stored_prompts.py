"""Keep each prompt's embedding, since with SigLIP three prompts cost as much as a frame."""

import warnings
from functools import cached_property
from hashlib import sha256

import numpy as np
import torch
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.features.identity import weights_digest
from mmovar.features.store import Shelf
from mmovar.models.text_encoders import CLIPTextEncoder

_PROBE = 'a person'


def store_prompts(encoder: nn.Module, title: str) -> None:
    """Put the store in front of an encoder on a CPU, whose weights will no longer change."""
    if isinstance(encoder, CLIPTextEncoder):
        encoder.encode = _StoredPrompts(encoder, title)  # type: ignore[method-assign]


class _StoredPrompts:
    def __init__(self, encoder: CLIPTextEncoder, title: str) -> None:
        self._encoder, self._encode, self._title = encoder, encoder.encode, title

    def __call__(self, tokens: Tensor) -> Tensor:
        try:
            return self._through_store(tokens)
        except InputError as error:
            warnings.warn(f'{error} Going on without storing the labels.', stacklevel=2)
            return self._encode(tokens)

    def _through_store(self, tokens: Tensor) -> Tensor:
        names = [self._name_of(row) for row in tokens.tolist()]
        found = [self._shelf.read(name) for name in names]
        if missing := [row for row, embedding in enumerate(found) if embedding is None]:
            for row, embedding in zip(missing, self._encode(tokens[missing]).numpy(), strict=True):
                found[row] = embedding
                self._shelf.write(names[row], embedding)
        return torch.from_numpy(np.array(found))

    def _name_of(self, tokens: list[int]) -> str:
        """A prompt has as much padding as the longest beside it needs, which changes nothing."""
        while tokens and tokens[-1] == self._encoder.tokenizer.pad_id:
            tokens.pop()
        return sha256(str(tokens).encode()).hexdigest()[:32]

    @cached_property
    def _shelf(self) -> Shelf:
        encoder = self._encoder
        tokens = encoder.tokenizer.encode(_PROBE)[: encoder.most_tokens]
        probe = self._encode(torch.tensor([tokens]))
        key = f'{weights_digest(encoder.state_dict().values())} prompts'
        return Shelf.find(key, probe.numpy(), f'{self._title}: prompts')
