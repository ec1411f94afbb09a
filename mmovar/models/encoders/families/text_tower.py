"""open_clip's text transformer, which every family has, with other masks and read-outs."""

from typing import Any

import torch
from open_clip.transformer import text_global_pool
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.parts import run_block


class TextTower:
    """A view of a text tower.

    Attributes:
        needs_padding: Whether it must read the whole context. CLIP is causal and reads out at the
            end token, so padding changes nothing. SigLIP has no mask, and reads its last position.
    """

    def __init__(self, tower: Any) -> None:
        self.tower = tower
        self.context_length: int = tower.context_length
        self.needs_padding: bool = tower.attn_mask is None or tower.text_pool_type == 'last'

    def set_training(self, weights: bool, token_table: bool) -> None:
        """Say which weights train."""
        self.tower.requires_grad_(weights)
        self.tower.token_embedding.requires_grad_(weights and token_table)
        if self.tower.logit_bias is not None:
            self.tower.logit_bias.requires_grad_(False)  # It cancels in a softmax.

    def check_causal(self, part: str) -> None:
        """Refuse a tower other than CLIP's kind, for a part that puts vectors among the words."""
        if self.needs_padding:
            raise InputError(
                f"{part} needs a causal text tower with a start token, such as CLIP's, and "
                "SigLIP's is none. Use a model such as clip or xclip-towers."
            )

    def run(self, inputs: Tensor, recompute: bool = False, stop: int | None = None) -> Tensor:
        """Map embedded tokens ``[P, length, C]`` through the blocks before ``stop``."""
        tower, length = self.tower, inputs.shape[1]
        hidden = inputs + tower.positional_embedding[:length]
        mask = None if tower.attn_mask is None else tower.attn_mask[:length, :length]
        for block in tower.transformer.resblocks[:stop]:
            hidden = run_block(block, hidden, None, None, mask, recompute=recompute)
        return hidden

    def ends(self, tokens: Tensor) -> Tensor:
        """Return the place at which each of the prompts ``[P, length]`` is read out."""
        places = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        return text_global_pool(places, tokens, self.tower.text_pool_type, self.tower.text_eos_id)

    def project(self, states: Tensor) -> Tensor:
        """Map the last states ``[..., C]`` to embeddings ``[..., D]``, not normalised."""
        normed, projection = self.tower.ln_final(states), self.tower.text_projection
        if projection is None:
            return normed
        return projection(normed) if isinstance(projection, nn.Linear) else normed @ projection
