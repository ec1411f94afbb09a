"""TC-CLIP's text encoder (Kim et al., 2024).

Its source runs the whole tower for every clip. Only the last block depends on the clip, and there
only through the prompt vectors' keys and values, so all else is computed once. Shapes: P prompts,
V prompt vectors, and H heads of width d.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from torch import Tensor, nn

from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import Sentences, TextFeatures, VideoFeatures
from mmovar.models.text_encoders.clip import CLIPTextEncoder
from mmovar.models.text_encoders.tokens import TokenizedPrompts
from mmovar.registry import MODELS

_OPENING = 'a photo of a'


class _BeforeTheClip(NamedTuple):
    """The last block, as far as it can go without a clip.

    Attributes:
        ends: Its input at each prompt's end token, ``[P, C]``.
        queries: Those tokens' scaled queries, ``[P, H, d]``.
        mixed: What they draw from all but the prompt vectors, ``[P, H, d]``.
        weights: The logarithm of those tokens' total weight, ``[P, H]``.
        vectors: Its input at the prompt vectors, which no class's words precede, ``[V, C]``.
    """

    ends: Tensor
    queries: Tensor
    mixed: Tensor
    weights: Tensor
    vectors: Tensor


@MODELS.register_module()
class TCCLIPTextEncoder(CLIPTextEncoder):
    """Open each prompt with learned vectors, which the clip rewrites for the last block."""

    def __init__(
        self, clip: CLIPSource | Mapping[str, Any], recompute: bool = False, **options: Any
    ) -> None:
        source = CLIPSource.of(clip)
        super().__init__(source, recompute=recompute, **options)
        self.family.check_causal(type(self).__name__)
        given, width = source.embed_dim, self.tower.transformer.width
        # They are equal in OpenAI's models, for which the source is written.
        self.to_width = nn.Identity() if given == width else nn.Linear(given, width, bias=False)
        self.vectors = nn.Parameter(torch.empty(len(self._opening), width))
        self.rewriter = deepcopy(self._last_block).requires_grad_()
        self.context_norm = deepcopy(self._last_block.ln_1).requires_grad_()
        self.start_from_tower()

    @torch.no_grad()
    def start_from_tower(self) -> None:
        """Give the new weights their first values, which are copies of the tower's."""
        self.vectors.copy_(self.tower.token_embedding.weight[self._opening])
        self.rewriter.load_state_dict(self._last_block.state_dict())
        self.context_norm.load_state_dict(self._last_block.ln_1.state_dict())

    @property
    def _opening(self) -> list[int]:
        return self.tokenizer.encode(_OPENING)[1:-1]

    @property
    def _last_block(self) -> Any:
        return self.tower.transformer.resblocks[-1]

    def wording(self, prompt: str) -> str:
        return f'{_OPENING} {prompt}'

    def read(self, prompts: TokenizedPrompts) -> Sentences:
        groups = [self._before_the_clip(tokens) for tokens in prompts.groups]
        *by_prompt, vectors = zip(*groups, strict=True)
        known = _BeforeTheClip._make([*map(prompts.in_order, by_prompt), vectors[0]])
        embeddings = self._finish(known, known.vectors[None])[0]
        return Sentences(embeddings, prompts.counts, prepared=known)

    def condition(self, text: TextFeatures, video: VideoFeatures) -> TextFeatures:
        """Give each clip its own embeddings, ``[B, K, D]``."""
        context = self.context_norm(self.to_width(video.context_for(self).detach()))
        known, layer = text.sentences.prepared, self.rewriter
        vectors = known.vectors.expand(context.shape[0], -1, -1)
        vectors = vectors + layer.ls_1(layer.attn(layer.ln_1(vectors), context, context))
        vectors = vectors + layer.ls_2(layer.mlp(layer.ln_2(vectors)))
        embeddings = self._finish(known, vectors)
        return replace(text, embeddings=text.sentences.direction_by_class(embeddings))

    def _before_the_clip(self, tokens: Tensor) -> _BeforeTheClip:
        learned = slice(1, 1 + len(self.vectors))
        inputs = self.tower.token_embedding(tokens).clone()
        inputs[:, learned] = self.vectors
        states, ends = self.family.run(inputs, self.recompute, stop=-1), self.family.ends(tokens)
        queries, keys, values = self._heads(states)
        rows = torch.arange(len(tokens), device=tokens.device)
        queries = queries[rows, ends] / queries.shape[-1] ** 0.5
        unseen = torch.arange(tokens.shape[1], device=tokens.device) > ends[:, None]
        unseen[:, learned] = True
        scores = einsum(queries, keys, 'p h d, p n h d -> p h n').float()
        scores = scores.masked_fill(unseen[:, None], -torch.inf)
        mixed = einsum(scores.softmax(dim=-1).to(values.dtype), values, 'p h n, p n h d -> p h d')
        weights = scores.logsumexp(dim=-1)
        return _BeforeTheClip(states[rows, ends], queries, mixed, weights, states[0, learned])

    def _finish(self, known: _BeforeTheClip, vectors: Tensor) -> Tensor:
        """Run the rest of the tower with ``vectors [B, V, C]``, for embeddings ``[B, P, D]``."""
        block, (_, keys, values) = self._last_block, self._heads(vectors)
        scores = einsum(known.queries, keys, 'p h d, b v h d -> b p h v').float()
        rest = known.weights[..., None].expand(len(vectors), -1, -1, 1)
        shares = torch.cat([rest, scores], dim=-1).softmax(dim=-1).to(values.dtype)
        mixed = einsum(shares[..., 1:], values, 'b p h v, b v h d -> b p h d')
        mixed = (mixed + shares[..., :1] * known.mixed).flatten(2)
        ends = known.ends + block.ls_1(block.attn.out_proj(mixed))
        return self.family.project(ends + block.ls_2(block.mlp(block.ln_2(ends)))).float()

    def _heads(self, states: Tensor) -> Tensor:
        block = self._last_block
        packed = F.linear(block.ln_1(states), block.attn.in_proj_weight, block.attn.in_proj_bias)
        pattern = 'p n (three h d) -> three p n h d'
        return rearrange(packed, pattern, three=3, h=block.attn.num_heads)
