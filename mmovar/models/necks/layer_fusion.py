"""Ways to make one feature of several layers' tokens, for MLKD-CLIP's distiller."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmovar.layers.fusion_module import FusionModule
from mmovar.models.parts import run_block
from mmovar.registry import MODELS


@MODELS.register_module()
class LayerwiseFusion(nn.Module):
    """From shallow to deep, ``fused = module(layer + fused)`` (MLKD-CLIP, Eq. 6).

    It starts as the plain sum of the layers.

    Args:
        width: The tokens' width. The distiller supplies it, and ``stages`` and ``heads``.
        stages: The number of layers.
        heads: The attention's heads.
        temporal: Where the temporal convolution goes: ``'sequential'``, ``'parallel'`` or None.
        recompute: Save memory by running each stage again in the backward pass.
    """

    def __init__(
        self,
        width: int,
        stages: int,
        heads: int,
        temporal: str | None = 'sequential',
        recompute: bool = False,
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(FusionModule(width, heads, temporal) for _ in range(stages))
        self.recompute = recompute

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        """Fuse tokens ``[B, T, N, C]``, shallowest first."""
        fused = torch.zeros_like(layers[0])
        for stage, tokens in zip(self.stages, layers, strict=True):
            fused = run_block(stage, tokens + fused, recompute=self.recompute)
        return fused


@MODELS.register_module()
class LayerSum(nn.Module):
    """The plain sum of the layers. With no weights, it can't collapse."""

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        return sum(layers[1:], start=layers[0])
