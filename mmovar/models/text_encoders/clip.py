"""The pre-trained text encoder."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.catalog import Vocabulary
from mmovar.catalog.prompts.tokenizing import Tokenizer, clip_tokenizer, stored_tokenizer
from mmovar.errors import InputError
from mmovar.models.caching import WeightCache
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.families import TextTower
from mmovar.models.features import Sentences, TextFeatures
from mmovar.models.text_encoders.tokens import TokenizedPrompts, tokenize
from mmovar.registry import MODELS

Prompts = tuple[tuple[str, ...], ...]
"""Each class's prompts."""


@MODELS.register_module()
class CLIPTextEncoder(nn.Module):
    """Embed each class as the mean of its prompts.

    Args:
        clip: The recognizer supplies it.
        frozen: Keep all the weights, and the logit scale, as they are.
        recompute: Save memory by running each block again in the backward pass.
        train_tokens: Train the token table too, as FROSTER does and ViFi-CLIP doesn't.
        words: Give every token's embedding too, over the whole context with its padding.
    """

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        frozen: bool = False,
        recompute: bool = False,
        train_tokens: bool = False,
        words: bool = False,
    ) -> None:
        super().__init__()
        source = CLIPSource.of(clip)
        self.tower = source.towers[1]
        self.family.set_training(not frozen, train_tokens)
        # As a buffer, the tokenizer is saved and loaded with the weights in any format.
        self.tokenizer_file: Tensor
        self.register_buffer('tokenizer_file', source.tokenizer_file())
        self.tokenizer_record = source.tokenizer_record
        self.frozen = frozen
        self.recompute = recompute
        self.words = words
        self._cache: WeightCache[tuple[Sentences, Tensor]] = WeightCache()

    @property
    def family(self) -> TextTower:
        """The adapter through which the tower is run."""
        return TextTower(self.tower)

    @property
    def tokenizer(self) -> Tokenizer:
        if self.tokenizer_record:
            return stored_tokenizer(
                self.tokenizer_record, lambda: self.tokenizer_file.cpu().numpy()
            )
        return clip_tokenizer(self.tower.vocab_size)

    @property
    def first_step(self) -> nn.Module:
        """The module whose weights :meth:`forward` depends on."""
        return self

    @property
    def most_tokens(self) -> int:
        return self.family.context_length

    def room_beside(self, vectors: int, times: int = 1) -> int:
        """Return the tokens that are left for words where so many ``vectors`` are put in."""
        context = self.family.context_length
        if vectors < 1 or context - times * vectors < 3:
            raise InputError(
                f'model.text_encoder.vectors is {vectors}. Give 1 or more, and leave room for '
                f'words among the {context} tokens.'
            )
        return context - times * vectors

    def train(self, mode: bool = True) -> 'CLIPTextEncoder':
        self._cache.clear()
        return super().train(mode)

    def forward(self, vocabulary: Vocabulary, step_seed: int | None = None) -> TextFeatures:
        """Embed the prompts of the training step with that seed, or else those for testing."""
        prompts = vocabulary.class_prompts(step_seed)

        def embed() -> tuple[Sentences, Tensor]:
            sentences = self.read_classes(vocabulary.names, prompts)
            return sentences, sentences.direction_by_class(sentences.embeddings)

        sentences, classes = self._cache.get(self.first_step, (vocabulary.names, prompts), embed)
        scale = self.tower.logit_scale.exp()
        return TextFeatures(classes, scale, self.tower.logit_bias, vocabulary.names, sentences)

    def read_classes(self, names: tuple[str, ...], prompts: Prompts) -> Sentences:
        """Word, tokenize and embed the classes' prompts."""
        worded = tuple(tuple(map(self.wording, own)) for own in prompts)
        reading = self.tokenizer, self.most_tokens, self.words or self.family.needs_padding
        return self.read(tokenize(names, worded, *reading, self.tower.logit_scale.device))

    def wording(self, prompt: str) -> str:
        """Return the text that is tokenized for a prompt."""
        return prompt

    def read(self, prompts: TokenizedPrompts) -> Sentences:
        """Embed each prompt."""
        embeddings, words = [], []
        for tokens in prompts.groups:
            if self.words:
                states, ends = self.states(tokens)
                embeddings.append(self._read_out(states, ends))
                words.append(self.family.project(states))
            else:
                embeddings.append(self.encode(tokens))
        all_words = prompts.in_order(words) if words else None
        return Sentences(prompts.in_order(embeddings).float(), prompts.counts, all_words)

    def states(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Map tokens ``[P, length]`` to the last states, and the places that are read out."""
        inputs = self.tower.token_embedding(tokens)
        return self.family.run(inputs, self.recompute), self.family.ends(tokens)

    def encode(self, tokens: Tensor) -> Tensor:
        """Map tokens ``[P, length]`` to embeddings ``[P, D]``, not normalised."""
        return self._read_out(*self.states(tokens))

    def _read_out(self, states: Tensor, ends: Tensor) -> Tensor:
        return self.family.project(states[torch.arange(len(ends), device=ends.device), ends])
