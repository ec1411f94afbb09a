"""What every format tells of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers
from open_clip.factory import load_state_dict
from torch import Tensor

from mmovar.catalog.prompts.tokenizing import tokenizer_record
from mmovar.errors import WeightsError
from mmovar.models.encoders.names import WAY_OUT
from mmovar.models.encoders.places import Place
from mmovar.models.state_dicts import unwrapped_name

TOKENIZER_FILE = 'tokenizer.json'


@dataclass(frozen=True)
class Description:
    """A model's architecture, and the ``mean`` and ``std`` of its pictures where they are known."""

    architecture: dict[str, Any]
    pictures: Mapping[str, Any]


class Origin(ABC):
    """A pre-trained model's files."""

    def revision(self) -> str | None:
        """Return the hub's commit that the files are of, if they are from there."""
        return None

    @abstractmethod
    def describe(self) -> Description:
        """Say what the model is, without reading its weights."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """Return the weights, under the names that they have in ``open_clip.CLIP``."""

    @abstractmethod
    def tokenizer(self) -> bytes:
        """Return the ``tokenizer.json`` of a model whose architecture records one."""


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read a file of safetensors' or PyTorch's, running nothing in it."""
    try:
        return {unwrapped_name(name): w for name, w in load_state_dict(str(path)).items()}
    except Exception as error:  # Each file format raises its own kinds.
        raise WeightsError(
            f'{path} is not a readable file of weights ({type(error).__name__}). '
            f'It may be cut off, or a TorchScript archive. {WAY_OUT}'
        ) from error


def describe_tokenizer(place: Place, clean: str) -> dict[str, Any]:
    """Return the record of the tokenizer that was saved in a place."""
    path = place.first(TOKENIZER_FILE)
    content = path.read_bytes()
    try:
        parsed = tokenizers.Tokenizer.from_buffer(content)
    except ValueError as error:
        raise WeightsError(f'{path} is not a tokenizer ({error}). Copy it again.') from error
    # SigLIP reads its padding, and has a token called <pad> that it doesn't pad with.
    pad = place.settings('tokenizer_config.json').get('pad_token')
    pad_id = parsed.token_to_id(pad['content'] if isinstance(pad, dict) else pad or '')
    if pad_id is None:
        raise WeightsError(
            f"{place} has no tokenizer_config.json that names the model's pad_token. "
            f'Copy that file from where {TOKENIZER_FILE} came from.'
        )
    return tokenizer_record(content, pad_id, clean)
