"""The pre-trained text encoder."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.families import TextTower
from mmovar.models.encoders.tokenizing import Tokenizer, clip_tokenizer, stored_tokenizer
from mmovar.models.features import TextFeatures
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
        source = CLIPSource.of(clip)
        self.tower = source.towers[1]
        self.family.set_training(not frozen, train_tokens)
        # As a buffer, the tokenizer is saved and loaded with the weights in any format.
        self.tokenizer_file: Tensor
        self.register_buffer('tokenizer_file', source.tokenizer_file())
        self._tokenizer_record = source.tokenizer_record
        self.frozen = frozen
        self.recompute = recompute
        self._cache: dict[Hashable, Tensor] = {}

    @property
    def family(self) -> TextTower:
        """The adapter through which the tower is run."""
        return TextTower(self.tower)

    @property
    def tokenizer(self) -> Tokenizer:
        if self._tokenizer_record:
            return stored_tokenizer(self._tokenizer_record, self.tokenizer_file)
        return clip_tokenizer(self.tower.vocab_size)

    def train(self, mode: bool = True) -> 'CLIPTextEncoder':
        # Some writers, such as MMEngine's EMA, change weights without raising their versions.
        self._cache.clear()
        return super().train(mode)

    def forward(self, vocabulary: Vocabulary, step_seed: int | None = None) -> TextFeatures:
        """Embed the prompts of the training step with that seed, or else those for testing."""
        prompts = vocabulary.class_prompts(step_seed)
        device = self.tower.logit_scale.device

        def embed() -> Tensor:
            reading = self.tokenizer, self.family.context_length, self.family.needs_padding
            tokens = tokenize(vocabulary.names, prompts, *reading, device)
            return self._embed_classes(tokens, len(vocabulary))

        if not self.frozen and (self.training or torch.is_grad_enabled()):
            return TextFeatures(embed(), self.tower.logit_scale.exp(), self.tower.logit_bias)
        weights = tuple(
            (weight.data_ptr(), weight.is_inference() or weight._version)
            for weight in self.parameters()
        )
        can_cast = torch.amp.is_autocast_available(device.type)  # The meta device can't.
        is_cast = can_cast and torch.is_autocast_enabled(device.type)
        modes = is_cast, torch.is_inference_mode_enabled()
        key = (prompts, weights, modes)
        if key not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                self._cache.clear()
            self._cache[key] = embed()
        return TextFeatures(self._cache[key], self.tower.logit_scale.exp(), self.tower.logit_bias)

    def encode(self, tokens: Tensor) -> Tensor:
        """Map tokens ``[P, length]`` to embeddings ``[P, D]``, not normalised."""
        return self.family.encode(tokens, self.recompute)

    def _embed_classes(self, prompts: TokenizedPrompts, classes: int) -> Tensor:
        embeddings = torch.cat([self.encode(tokens) for tokens in prompts.groups]).float()
        sums = embeddings.new_zeros(classes, embeddings.shape[1])
        sums = sums.index_add(0, prompts.owners, F.normalize(embeddings, dim=-1))
        return F.normalize(sums, dim=-1)
