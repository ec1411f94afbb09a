"""Several ranks on CPUs as well as on GPUs. MMEngine's own set-up assumes CUDA."""

from typing import Any

import torch
from mmengine.model import MMDistributedDataParallel, is_model_wrapper

from mmovar.registry import MODEL_WRAPPERS


@MODEL_WRAPPERS.register_module()
class DataParallel(MMDistributedDataParallel):
    """MMEngine's DDP wrapper, without ``device_ids`` for a model on the CPU."""

    def __init__(self, module: torch.nn.Module, device_ids: list[int], **kwargs: Any) -> None:
        on_cpu = next(module.parameters()).device.type == 'cpu'
        if not any(weight.requires_grad for weight in module.parameters()):
            # DDP refuses a frozen model, though testing never uses its gradients.
            torch.nn.Module.__init__(self)
            self.module = module
            return
        super().__init__(
            module, device_ids=None if on_cpu else device_ids, broadcast_buffers=False, **kwargs
        )


def unwrapped(model: Any) -> Any:
    """Return the recognizer, also from within a DDP wrapper."""
    return model.module if is_model_wrapper(model) else model
