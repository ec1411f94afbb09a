"""X-CLIP's text encoder (Ni et al., 2022)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from mmovar.layers.clip_block import heads_for
from mmovar.layers.prompt_decoder import PromptDecoderLayer
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import TextFeatures, VideoFeatures
from mmovar.models.text_encoders.clip import CLIPTextEncoder
from mmovar.registry import MODELS


@MODELS.register_module()
class XCLIPTextEncoder(CLIPTextEncoder):
    """Shift each class by what it finds in the clip's context.

    Args:
        depth: The layers that look there.
        heads: Of their attention. With None, each is 64 wide, as in the source.
    """

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        depth: int = 2,
        heads: int | None = 8,
        frozen: bool = True,
        recompute: bool = False,
        **options: Any,
    ) -> None:
        source = CLIPSource.of(clip)
        super().__init__(source, frozen, recompute, **options)
        width = source.embed_dim
        heads = heads or heads_for(width)
        self.context_norm = nn.LayerNorm(width)
        self.decoder = nn.ModuleList(PromptDecoderLayer(width, heads) for _ in range(depth))
        self.alpha = nn.Parameter(torch.full((width,), 0.1))

    @property
    def first_step(self) -> nn.Module:
        return self.tower

    def condition(self, text: TextFeatures, video: VideoFeatures) -> TextFeatures:
        """Give each clip its own embeddings, ``[B, K, D]``."""
        context = self.context_norm(video.context_for(self))
        classes = text.sentences.mean_by_class(text.sentences.embeddings)
        found = classes.expand(context.shape[0], -1, -1)
        for layer in self.decoder:
            found = layer(found, context)
        return replace(text, embeddings=F.normalize(classes + self.alpha * found.float(), dim=-1))
