"""Mixed precision that also runs without a GPU, which MMEngine's refuses to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper

from mmovar.errors import InputError, TrainingError
from mmovar.registry import OPTIM_WRAPPERS

# The scale starts at 2¹⁶, and halves with each step that overflows.
_SMALLEST_SCALE = 2**-10


@OPTIM_WRAPPERS.register_module()
class MixedPrecisionWrapper(OptimWrapper):
    """Run the forward pass under autocast on a GPU, and scale the loss where that is float16.

    Apple's MPS stays in float32, since PyTorch 2.7 can't scale a loss there.

    Args:
        dtype: ``'float16'`` or ``'bfloat16'``, on a GPU.
        on_cpu: Use bfloat16 on the CPU too. It is off by default, since most CPUs are slower so.
        kwargs: As for MMEngine's ``OptimWrapper``.
    """

    def __init__(self, dtype: str = 'float16', on_cpu: bool = False, **kwargs: Any) -> None:
        if dtype not in ('float16', 'bfloat16'):
            raise InputError(f"optim_wrapper.dtype is {dtype!r}; use 'float16' or 'bfloat16'.")
        super().__init__(**kwargs)
        self.device = self.optimizer.param_groups[0]['params'][0].device.type
        self.enabled = on_cpu if self.device == 'cpu' else self.device != 'mps'
        self.dtype = torch.bfloat16 if self.device == 'cpu' else getattr(torch, dtype)
        scales = self.enabled and self.dtype == torch.float16
        self.loss_scaler = torch.amp.GradScaler(self.device, enabled=scales)

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(self.device, self.dtype, self.enabled):
            yield

    def backward(self, loss: torch.Tensor, **kwargs: Any) -> None:
        super().backward(self.loss_scaler.scale(loss), **kwargs)

    def step(self, **kwargs: Any) -> None:
        if self.clip_grad_kwargs:
            self.loss_scaler.unscale_(self.optimizer)
            self._clip_grad()
        self.loss_scaler.step(self.optimizer, **kwargs)
        self.loss_scaler.update()
        if self.loss_scaler.is_enabled():
            scale = self.loss_scaler.get_scale()
            self.message_hub.update_scalar('train/amp_scale', scale)
            if scale < _SMALLEST_SCALE:
                raise TrainingError(
                    'The gradients overflow float16 at any scale, so every step is being skipped. '
                    "Resume with optim_wrapper.dtype='bfloat16' or a lower learning rate."
                )

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), 'loss_scaler': self.loss_scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if scaler := state_dict.pop('loss_scaler', None):
            self.loss_scaler.load_state_dict(scaler)
        super().load_state_dict(state_dict)
