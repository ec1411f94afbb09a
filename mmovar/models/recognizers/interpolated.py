"""Open-VCLIP's training with interpolated weights (Weng et al., 2023)."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mmovar.errors import InputError
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.features import Batch
from mmovar.models.recognizers.open_vocab import OpenVocabRecognizer
from mmovar.registry import MODELS


@MODELS.register_module()
class InterpolatedWeightsRecognizer(OpenVocabRecognizer):
    """Add the gradient of the loss at ``a·CLIP + (1 − a)·current``, with ``a`` drawn each step.

    Args:
        max_clip_share: ``a`` is uniform between 0 and this.
        interpolated_weight: The factor of that second loss.
    """

    def __init__(
        self, max_clip_share: float = 0.6, interpolated_weight: float = 0.5, **slots: Any
    ) -> None:
        super().__init__(**slots)
        if not isinstance(self.backbone, CLIPBackbone):
            raise InputError("Interpolating towards CLIP's weights needs a CLIP backbone.")
        self.max_clip_share = max_clip_share
        self.interpolated_weight = interpolated_weight

    def batch_loss(self, batch: Batch) -> dict[str, Tensor]:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        # Made first, it runs last in the backward pass, when the other graph has been freed.
        zero = _SecondGradient.apply(self, batch, *weights)
        losses = super().batch_loss(batch)
        name = next(name for name in losses if 'loss' in name)
        return {**losses, name: losses[name] + zero}

    def interpolated_gradients(self, batch: Batch, scale: Tensor, dtype: Any) -> tuple[Any, ...]:
        """Return the second loss's gradients times ``scale``, in autocast's ``dtype`` if any."""
        share = random.Random(batch.step_seed).uniform(0, self.max_clip_share)
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        with self._moved_towards_clip(share), torch.enable_grad():
            with torch.autocast(scale.device.type, dtype, dtype is not None, cache_enabled=False):
                loss, _ = self.parse_losses(super().batch_loss(batch))
            return torch.autograd.grad(
                loss, weights, self.interpolated_weight * scale, allow_unused=True
            )

    @cached_property
    def _anchors(self) -> list[tuple[Tensor, Tensor]]:
        """Each trained weight of CLIP's, with its pre-trained value."""
        towers = self.backbone.tower, self.text_encoder.tower
        return [
            (weight, original.detach().to(weight.device))
            for tower, pretrained in zip(towers, self.clip.pretrained().towers, strict=True)
            for weight, original in zip(tower.parameters(), pretrained.parameters(), strict=True)
            if weight.requires_grad
        ]

    @contextmanager
    def _moved_towards_clip(self, share: float) -> Iterator[None]:
        current = [weight.data for weight, _ in self._anchors]
        try:
            for weight, original in self._anchors:
                weight.data = weight.data.lerp(original, share)
            yield
        finally:
            for (weight, _), data in zip(self._anchors, current, strict=True):
                weight.data = data


class _SecondGradient(torch.autograd.Function):
    """A zero whose backward pass is the whole second loss, forward and backward.

    The gradient so meets the loss scaler, accumulation and DDP like any other, and the weights
    stay swapped while recomputation runs.
    """

    @staticmethod
    def forward(
        ctx: Any, recognizer: InterpolatedWeightsRecognizer, batch: Batch, *weights: Tensor
    ) -> Tensor:
        device = batch.clips.device.type
        ctx.recognizer, ctx.batch = recognizer, batch
        mixed = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        ctx.dtype = torch.get_autocast_dtype(device) if mixed else None
        return weights[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Any, ...]:
        return None, None, *ctx.recognizer.interpolated_gradients(ctx.batch, scale, ctx.dtype)
