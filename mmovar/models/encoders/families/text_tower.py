"""open_clip's text transformer, which every family has, with other masks and read-outs."""

from typing import Any

from open_clip.transformer import text_global_pool
from torch import Tensor, nn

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

    def encode(self, tokens: Tensor, recompute: bool = False) -> Tensor:
        """Map tokens ``[P, length]`` to embeddings ``[P, D]``, not normalised."""
        tower, length = self.tower, tokens.shape[1]
        hidden = tower.token_embedding(tokens) + tower.positional_embedding[:length]
        mask = None if tower.attn_mask is None else tower.attn_mask[:length, :length]
        for block in tower.transformer.resblocks:
            hidden = run_block(block, hidden, None, None, mask, recompute=recompute)
        ends = text_global_pool(hidden, tokens, tower.text_pool_type, tower.text_eos_id)
        normed, projection = tower.ln_final(ends), tower.text_projection
        if projection is None:
            return normed
        return projection(normed) if isinstance(projection, nn.Linear) else normed @ projection
