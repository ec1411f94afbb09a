"""CLIP's transformer block, for new layers of that design."""

from functools import partial

from open_clip.transformer import LayerNorm, QuickGELU, ResidualAttentionBlock
from torch import nn

_HEAD_WIDTH = 64


def heads_for(width: int) -> int:
    return width // _HEAD_WIDTH if width % _HEAD_WIDTH == 0 else 1


def clip_block(width: int, heads: int | None = None, eps: float = 1e-5) -> nn.Module:
    """Return pre-norm attention and a QuickGELU MLP of ratio 4, on ``[B, N, width]``."""
    norm = partial(LayerNorm, eps=eps)
    return ResidualAttentionBlock(
        width, heads or heads_for(width), act_layer=QuickGELU, norm_layer=norm
    )


def start_small(module: nn.Module) -> None:
    """Draw each linear map from N(0, 0.02²), with no bias. Packed attention matrices stay."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
