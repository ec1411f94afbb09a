"""Tokenize a vocabulary's prompts once, with as little padding as will do."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from mmovar.models.encoders.tokenizing import Tokenizer

_GROUP_SIZE = 128


@dataclass(frozen=True)
class TokenizedPrompts:
    """A vocabulary's prompts, shortest first.

    Attributes:
        groups: Tokens ``[prompts, length]``, each group cut after its longest prompt unless the
            tower needs its padding.
        places: Where each prompt, taken class by class, is among the groups' rows.
        counts: How many prompts each class has.
    """

    groups: tuple[Tensor, ...]
    places: Tensor
    counts: tuple[int, ...]

    def in_order(self, by_group: Sequence[Tensor]) -> Tensor:
        """Join what was made of each group's rows, class by class."""
        return torch.cat(list(by_group)).index_select(0, self.places)


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # Training may meet what testing cached.
def tokenize(
    names: tuple[str, ...],
    prompts: tuple[tuple[str, ...], ...],
    tokenizer: Tokenizer,
    context_length: int,
    needs_padding: bool,
    device: torch.device,
) -> TokenizedPrompts:
    """Tokenize each class's prompts, and warn of those that the encoder can't read whole."""
    rows = []
    for owner, texts in enumerate(prompts):
        encoded = [tokenizer.encode(text) for text in texts]
        if any(len(ids) > context_length for ids in encoded):
            warnings.warn(
                f"A prompt for the class {names[owner]!r} is longer than the text encoder's "
                f'{context_length} tokens, and its end is cut off. Shorten it.',
                stacklevel=2,
            )
        rows += [ids[:-1][: context_length - 1] + ids[-1:] for ids in encoded]
    order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
    groups = []
    for start in range(0, len(rows), _GROUP_SIZE):
        group = [rows[row] for row in order[start : start + _GROUP_SIZE]]
        length = context_length if needs_padding else len(group[-1])
        padded = [ids + [tokenizer.pad_id] * (length - len(ids)) for ids in group]
        groups.append(torch.tensor(padded, device=device))
    places = torch.tensor(order, device=device).argsort()
    return TokenizedPrompts(tuple(groups), places, tuple(map(len, prompts)))
