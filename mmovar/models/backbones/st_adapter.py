"""Frozen CLIP with ST-Adapters (Pan et al., 2022)."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from mmovar.layers.st_adapter import STAdapter
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS


@MODELS.register_module()
class STAdapterBackbone(CLIPBackbone):
    """An adapter before each block's MLP.

    In CLIP the last block has none there: no attention follows it, so it could never reach the
    class token, and would be a weight without a gradient.

    Args:
        hidden: The adapters' inner width.
        before_attention: Put another adapter before each block's attention.
    """

    works_inside_blocks = True

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        hidden: int = 384,
        before_attention: bool = False,
        frozen: bool = True,
        patches: str = 'tokens',
        recompute: bool = False,
        grid: int | None = None,
    ) -> None:
        super().__init__(clip, frozen, patches, recompute, grid)

        def adapters(count: int) -> nn.ModuleList:
            return nn.ModuleList(
                STAdapter(self.width, hidden, self.family.prefix_tokens)
                if index < count
                else nn.Identity()
                for index in range(self.depth)
            )

        self.attention_adapters = adapters(self.depth if before_attention else 0)
        self.mlp_adapters = adapters(self.depth if self.family.reads_patches else self.depth - 1)

    def block(self, tokens: Tensor, index: int) -> Tensor:
        tokens = self.attention_adapters[index](tokens)
        tokens = tokens + self.attend(self.family.parts(index).attention_norm(tokens), index)
        return self.add_mlp(self.mlp_adapters[index](tokens), index)
