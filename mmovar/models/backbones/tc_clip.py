"""TC-CLIP's backbone (Kim et al., 2024)."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.token_merging import merge_tokens
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.families.image_tower import BlockParts
from mmovar.registry import MODELS


@MODELS.register_module()
class TCCLIPBackbone(CLIPBackbone):
    """Each block condenses the clip's most attended patches, which all frames see in the next.

    Args:
        seed_share: The share of each frame's patches that go into the context.
        context_tokens: How many tokens they are merged into.

    Attributes:
        biases: From the second block on, what each head adds to the scores of the frame's own keys
            and of the context's, ``[heads, 2]``.
    """

    works_inside_blocks = needs_class_token = True

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        seed_share: float = 0.3,
        context_tokens: int = 96,
        recompute: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(clip, recompute=recompute, **options)
        rows, columns = self.family.grid_size
        self.seeds, self.context_tokens = int(seed_share * rows * columns), context_tokens
        if not 1 <= self.seeds <= rows * columns or context_tokens < 1:
            raise InputError(
                f'seed_share={seed_share} and context_tokens={context_tokens} give no context. '
                f'Take from 1 to all {rows * columns} patches, into 1 token or more.'
            )
        self.biases = nn.ParameterDict(
            {str(index): 0.02 * torch.randn(self.family.heads, 2) for index in range(1, self.depth)}
        )

    def at_pretrained_rate(self) -> set[str]:
        return {f'biases.{index}' for index in self.biases}

    def block_with_context(
        self, tokens: Tensor, context: Tensor | None, index: int
    ) -> tuple[Tensor, Tensor]:
        parts, (_, frames, own, _) = self.family.parts(index), tokens.shape
        queries, keys, values = self._heads(parts, tokens.flatten(0, 1))
        bias = None
        if context is not None:
            _, *shared = self._heads(parts, context).repeat_interleave(frames, dim=1)
            keys, values = (
                torch.cat(pair, dim=2) for pair in zip((keys, values), shared, strict=True)
            )
            is_context = torch.arange(keys.shape[2], device=keys.device) >= own
            bias = self.biases[str(index)][None, :, None, is_context.long()].to(queries.dtype)
        mixed = F.scaled_dot_product_attention(queries, keys, values, bias)
        tokens = tokens + parts.output(rearrange(mixed, 'f h n d -> f n (h d)')).view_as(tokens)

        with torch.no_grad():
            scores = queries[:, :, :1] @ keys.mT / queries.shape[-1] ** 0.5
            attention = (scores if bias is None else scores + bias).float().softmax(dim=-1)
            best = attention.mean(dim=1)[:, 0, 1:own].topk(self.seeds).indices + 1
        seeds = tokens.take_along_dim(best.view(-1, frames, self.seeds, 1), dim=2)
        context = merge_tokens(seeds.flatten(1, 2), self.context_tokens)
        return self.add_mlp(tokens, index), self.add_mlp(context, index)

    def _heads(self, parts: BlockParts, tokens: Tensor) -> Tensor:
        packed = F.linear(parts.attention_norm(tokens), parts.qkv_weight, parts.qkv_bias)
        return rearrange(packed, 'f n (three h d) -> three f h n d', three=3, h=self.family.heads)
