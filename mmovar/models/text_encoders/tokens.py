"""Tokenize a vocabulary's prompts once, with as little padding as will do."""

import warnings
from dataclasses import dataclass
from functools import cache, lru_cache

import torch
from open_clip.tokenizer import SimpleTokenizer
from torch import Tensor

_GROUP_SIZE = 128


@dataclass(frozen=True)
class TokenizedPrompts:
    """A vocabulary's prompts, shortest first.

    Attributes:
        groups: Tokens ``[prompts, length]``, each group cut after its longest prompt. CLIP's text
            encoder is causal and reads out at the end token, so padding changes nothing.
        owners: The class of each prompt, in the groups' order.
    """

    groups: tuple[Tensor, ...]
    owners: Tensor


@cache
def _tokenizer() -> SimpleTokenizer:
    return SimpleTokenizer()


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # Training may meet what testing cached.
def tokenize(
    names: tuple[str, ...],
    prompts: tuple[tuple[str, ...], ...],
    context_length: int,
    device: torch.device,
) -> TokenizedPrompts:
    """Tokenize each class's prompts, and warn of those that the encoder can't read whole."""
    tokenizer = _tokenizer()
    owned = [(owner, prompt) for owner, texts in enumerate(prompts) for prompt in texts]
    owners = torch.tensor([owner for owner, _ in owned])
    # One token to spare shows which prompts overflow.
    tokens = tokenizer([prompt for _, prompt in owned], context_length + 1)
    too_long = tokens[:, -1] == tokenizer.eot_token_id
    for owner in owners[too_long].unique().tolist():
        warnings.warn(
            f"A prompt for the class {names[owner]!r} is longer than the text encoder's "
            f'{context_length} tokens, and its end is cut off. Shorten it.',
            stacklevel=2,
        )
    tokens = tokens[:, :-1]
    tokens[too_long, -1] = tokenizer.eot_token_id
    lengths, order = (tokens.argmax(dim=1) + 1).sort(stable=True)
    groups = tuple(
        tokens[rows, : group_lengths[-1]].to(device)
        for rows, group_lengths in zip(
            order.split(_GROUP_SIZE), lengths.split(_GROUP_SIZE), strict=True
        )
    )
    return TokenizedPrompts(groups, owners[order].to(device))
