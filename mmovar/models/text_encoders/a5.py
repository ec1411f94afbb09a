"""A5's text encoder (Ju et al., 2022)."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.models.clip_source import CLIPSource
from mmovar.models.text_encoders.clip import CLIPTextEncoder
from mmovar.registry import MODELS


@MODELS.register_module()
class A5TextEncoder(CLIPTextEncoder):
    """Put learned vectors before and after each prompt's words.

    Args:
        vectors: How many go on each side. They are the rows of one table at their positions, so
            the later ones shift with the prompt's length.
    """

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        vectors: int = 16,
        frozen: bool = True,
        recompute: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(clip, frozen, recompute, **options)
        self.family.check_causal(type(self).__name__)
        self.vectors = vectors
        self._room = self.room_beside(vectors, times=2)
        self.table = nn.Parameter(0.01 * torch.randn(self.tower.positional_embedding.shape))

    @property
    def most_tokens(self) -> int:
        return self._room

    def states(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        ends = self.family.ends(tokens)[:, None] + 2 * self.vectors
        places = torch.arange(tokens.shape[1] + 2 * self.vectors, device=tokens.device)
        is_learned = ((places > 0) & (places <= self.vectors)) | (
            (places >= ends - self.vectors) & (places < ends)
        )
        # Each other place holds the next token that hasn't been placed.
        sources = (~is_learned).cumsum(dim=1) - 1
        words = self.tower.token_embedding(tokens.gather(1, sources))
        inputs = torch.where(is_learned[..., None], F.embedding(places, self.table), words)
        return self.family.run(inputs, self.recompute), ends[:, 0]
