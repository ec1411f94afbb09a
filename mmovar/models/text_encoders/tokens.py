"""Tokenize a vocabulary's prompts once, with as little padding as will do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from mmovar.catalog.prompts.tokenizing import Tokenizer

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
    rows = tokenizer.rows(names, prompts, context_length)
    order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
    groups = []
    for start in range(0, len(rows), _GROUP_SIZE):
        group = [rows[row] for row in order[start : start + _GROUP_SIZE]]
        length = context_length if needs_padding else len(group[-1])
        padded = [ids + [tokenizer.pad_id] * (length - len(ids)) for ids in group]
        groups.append(torch.tensor(padded, device=device))
    places = torch.tensor(order, device=device).argsort()
    return TokenizedPrompts(tuple(groups), places, tuple(map(len, prompts)))
