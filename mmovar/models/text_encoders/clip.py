"""CLIP's text encoder."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import TextFeatures
from mmovar.models.parts import run_block
from mmovar.models.text_encoders.tokens import TokenizedPrompts, tokenize
from mmovar.registry import MODELS
from mmovar.structures import Vocabulary

_MAX_CACHED = 64


@MODELS.register_module()
class CLIPTextEncoder(nn.Module):
    """Embed each class as the mean of its prompts.

    Args:
        clip: The recognizer supplies it.
        frozen: Keep all the weights, and the logit scale, as they are.
        recompute: Save memory by running each block again in the backward pass.
        train_tokens: Train the token table too, as FROSTER does and ViFi-CLIP doesn't.
    """

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        frozen: bool = False,
        recompute: bool = False,
        train_tokens: bool = False,
    ) -> None:
        super().__init__()
        self.tower = CLIPSource.of(clip).towers[1]
        self.tower.requires_grad_(not frozen)
        self.tower.token_embedding.requires_grad_(train_tokens and not frozen)
        self.frozen = frozen
        self.recompute = recompute
        self._cache: dict[Hashable, Tensor] = {}

    def train(self, mode: bool = True) -> 'CLIPTextEncoder':
        # Some writers, such as MMEngine's EMA, change weights without raising their versions.
        self._cache.clear()
        return super().train(mode)

    def forward(self, vocabulary: Vocabulary, step_seed: int | None = None) -> TextFeatures:
        """Embed the prompts of the training step with that seed, or else those for testing."""
        prompts = vocabulary.class_prompts(step_seed)
        device = self.tower.logit_scale.device

        def embed() -> Tensor:
            tokens = tokenize(vocabulary.names, prompts, self.tower.context_length, device)
            return self._embed_classes(tokens, len(vocabulary))

        if not self.frozen and (self.training or torch.is_grad_enabled()):
            return TextFeatures(embed(), self.tower.logit_scale.exp())
        weights = tuple(
            (weight.data_ptr(), weight.is_inference() or weight._version)
            for weight in self.parameters()
        )
        modes = torch.is_autocast_enabled(device.type), torch.is_inference_mode_enabled()
        key = (prompts, weights, modes)
        if key not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                self._cache.clear()
            self._cache[key] = embed()
        return TextFeatures(self._cache[key], self.tower.logit_scale.exp())

    def encode(self, tokens: Tensor) -> Tensor:
        """Map tokens ``[P, length]`` to embeddings ``[P, D]``, not normalised."""
        length = tokens.shape[1]
        hidden = self.tower.token_embedding(tokens) + self.tower.positional_embedding[:length]
        mask = self.tower.attn_mask[:length, :length]
        for block in self.tower.transformer.resblocks:
            hidden = run_block(block, hidden, None, None, mask, recompute=self.recompute)
        ends = hidden.take_along_dim(tokens.argmax(dim=1)[:, None, None], dim=1)[:, 0]
        return self.tower.ln_final(ends) @ self.tower.text_projection

    def _embed_classes(self, prompts: TokenizedPrompts, classes: int) -> Tensor:
        embeddings = torch.cat([self.encode(tokens) for tokens in prompts.groups]).float()
        sums = embeddings.new_zeros(classes, embeddings.shape[1])
        sums = sums.index_add(0, prompts.owners, F.normalize(embeddings, dim=-1))
        return F.normalize(sums, dim=-1)
