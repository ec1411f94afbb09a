"""The learning-rate schedule of every recipe."""

import math
from typing import Any

from mmengine.optim import OptimWrapper
from mmengine.optim.scheduler import _ParamScheduler

from mmovar.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """Rise in a line from a floor to each group's rate, then fall back to it along a cosine.

    It counts optimizer steps, where MMEngine's schedulers count batches, so accumulation and the
    number of devices don't change it. Give it ``convert_to_iter_based=True``.

    Args:
        warmup_epochs: The length of the rise.
        floor: As a share of each group's rate.
        end: The number of epochs. The runner supplies it, and the others.
    """

    def __init__(
        self,
        optimizer: OptimWrapper,
        end: int,
        epoch_length: int,
        warmup_epochs: float = 0,
        floor: float = 0.01,
    ) -> None:
        self.accumulation = optimizer._accumulative_counts
        steps_in_epoch = epoch_length / self.accumulation
        self.warmup_steps = warmup_epochs * steps_in_epoch
        self.total_steps = end * steps_in_epoch
        self.floor = floor
        super().__init__(optimizer, 'lr', by_epoch=False)

    @classmethod
    def build_iter_from_epoch(cls, **kwargs: Any) -> 'WarmupCosineLR':
        return cls(**kwargs)

    def step(self) -> None:
        step = self.optimizer.inner_count // self.accumulation
        if step < self.warmup_steps:
            height = step / self.warmup_steps
        else:
            progress = (step - self.warmup_steps) / max(self.total_steps - self.warmup_steps, 1)
            height = (1 + math.cos(math.pi * progress)) / 2
        share = self.floor + (1 - self.floor) * height
        self._last_value = [share * rate for rate in self.base_values]
        for group, rate in zip(self.optimizer.param_groups, self._last_value, strict=True):
            group['lr'] = rate

    def state_dict(self) -> dict[str, Any]:
        """Keep nothing: the rate follows from the optimizer's count and the config."""
        return {}
