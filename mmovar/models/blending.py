"""Mixup and CutMix over an open vocabulary."""

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from torch import Tensor

from mmovar.models.batches import seed_of, target_of
from mmovar.registry import MODELS


@MODELS.register_module()
class MixupCutmix:
    """Blend each clip with its neighbour in the batch, by mixup or CutMix with equal chance.

    MMAction2's blendings need the number of classes in the config; this reads it from the data.

    Args:
        mixup: The α of mixup's Beta(α, α).
        cutmix: The α of CutMix's.
    """

    def __init__(self, mixup: float = 0.8, cutmix: float = 1.0) -> None:
        self.mixup = mixup
        self.cutmix = cutmix

    def __call__(
        self, inputs: Tensor, samples: list[ActionDataSample]
    ) -> tuple[Tensor, list[ActionDataSample]]:
        random = np.random.default_rng(seed_of(samples[0], 'seed'))
        neighbours = inputs.roll(1, dims=0)
        if random.random() < 0.5:
            kept = random.beta(self.mixup, self.mixup)
            inputs = kept * inputs + (1 - kept) * neighbours
        else:
            side = np.sqrt(1 - random.beta(self.cutmix, self.cutmix))
            height, width = inputs.shape[-2:]
            rows, columns = int(height * side), int(width * side)
            top, left = random.integers(height - rows + 1), random.integers(width - columns + 1)
            box = (..., slice(top, top + rows), slice(left, left + columns))
            inputs = inputs.clone()
            inputs[box] = neighbours[box]
            kept = 1 - rows * columns / (height * width)
        targets = torch.stack([target_of(sample) for sample in samples])
        targets = kept * targets + (1 - kept) * targets.roll(1, dims=0)
        for sample, target in zip(samples, targets, strict=True):
            sample.set_gt_label(target)
        return inputs, samples
