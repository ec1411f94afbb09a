"""BDC-CLIP's backbone (Long et al., 2025)."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from mmovar.errors import InputError
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.registry import MODELS


@MODELS.register_module()
class JointAttentionBackbone(CLIPBackbone):
    """CLIP in which some blocks attend over all of a clip's tokens at once. No new weights.

    Args:
        joint_blocks: Those blocks, counted from 1.
    """

    works_inside_blocks = True

    def __init__(
        self,
        clip: CLIPSource | Mapping[str, Any],
        joint_blocks: Sequence[int] = (4, 8, 12),
        recompute: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(clip, recompute=recompute, **options)
        self.joint_blocks = frozenset(joint_blocks)
        if not self.joint_blocks <= set(range(1, self.depth + 1)):
            raise InputError(
                f'model.backbone.joint_blocks is {joint_blocks}, but this model has blocks 1 to '
                f'{self.depth}.'
            )

    def block(self, tokens: Tensor, index: int) -> Tensor:
        if index + 1 not in self.joint_blocks:
            return super().block(tokens, index)
        return self.family.block(tokens.flatten(1, 2), index).view_as(tokens)
