"""MLKD-CLIP's multi-layer feature distillation."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.logging import MessageHub
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.distillers.teacher import Teacher
from mmovar.models.encoders.families import image_adapter
from mmovar.models.features import Batch, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.parts import build_part
from mmovar.registry import MODELS


@MODELS.register_module()
class MultiLayerDistiller(nn.Module):
    """Hold the student's fused layers to the teacher's, by the mean squared error (Eq. 7).

    Args:
        clip: The recognizer supplies it.
        layers: The blocks, counted from 1, whose tokens are distilled.
        fusion: The neck that fuses the student's layers. With None, each layer has its own loss.
        teacher_fusion: The neck for the teacher's. By default, a second one like the student's.
        weight: The loss's factor, α in Eq. 8.
        recompute: Save memory by running the fusion again in the backward pass.
    """

    def __init__(
        self,
        clip: CLIPSource,
        layers: Sequence[int] = (2, 6, 8, 12),
        fusion: Mapping[str, Any] | None = None,
        teacher_fusion: Mapping[str, Any] | None = None,
        weight: float = 2.0,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        tower = image_adapter(clip.towers[0])
        if not layers or not all(1 <= layer <= tower.depth for layer in layers):
            raise InputError(
                f"The distiller's layers are {list(layers)}, but this CLIP's blocks run from 1 to "
                f'{tower.depth}. Set model.distiller.layers to some of those.'
            )
        if teacher_fusion and not fusion:
            raise InputError('teacher_fusion needs a fusion for the student too.')
        self.request = FeatureRequest(layers=tuple(sorted(set(layers))))
        self.teacher = Teacher(clip)
        self.weight = weight
        self.fusion = self.teacher_fusion = None
        if fusion:
            offered = dict(
                width=tower.width,
                heads=tower.heads,
                stages=len(self.request.layers),
                recompute=recompute,
            )
            self.fusion = build_part(fusion, **offered)
            self.teacher_fusion = build_part(teacher_fusion or fusion, **offered)
        self._warned = False

    def loss(self, video: VideoFeatures, text: TextFeatures, batch: Batch) -> dict[str, Tensor]:
        if not video.layers:
            raise InputError("This distiller compares CLIP's tokens, so it needs a CLIP backbone.")
        taught = self.teacher.video(batch, self.request).layers
        student = [video.layers[layer] for layer in self.request.layers]
        teacher = [taught[layer] for layer in self.request.layers]
        if self.fusion is None or self.teacher_fusion is None:
            errors = [F.mse_loss(*pair) for pair in zip(student, teacher, strict=True)]
            return {'loss_distill': self.weight * torch.stack(errors).sum()}
        self._warn_of_collapse()
        target = self.teacher_fusion(teacher)
        variance = _variance(target)
        return {
            'loss_distill': self.weight * F.mse_loss(self.fusion(student), target),
            'target_variance': variance,
            # A fusion starts as the sum, so this is the share left of the starting variance.
            'target_variance_share': variance / _variance(sum(teacher[1:], start=teacher[0])),
        }

    def _warn_of_collapse(self) -> None:
        # The runner's log has the last step's figure on the host, so this waits for no device.
        logged = MessageHub.get_current_instance().log_scalars.get('train/target_variance_share')
        if logged is not None and logged.current() < 0.5 and not self._warned:
            self._warned = True
            warnings.warn(
                "The distillation target has lost half of its variance: the teacher's fusion is "
                "collapsing. Set model.distiller.teacher_fusion=dict(type='mmovar.LayerSum').",
                stacklevel=2,
            )


def _variance(tokens: Tensor) -> Tensor:
    """Return the variance between tokens ``[B, T, N, C]``, averaged over the channels."""
    return tokens.detach().float().flatten(0, 2).var(dim=0).mean()
