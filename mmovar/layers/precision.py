"""Put a computation in half precision, or keep it out."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

import torch
from einops import einsum
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

VARIABLE = 'MMOVAR_FLOAT32'
Record = TypeVar('Record')
_is_exact = ContextVar('is_exact', default=False)
_CUDNN_SWITCH = Lock()


def on_tensor_cores(run: Callable[[], Record], device: torch.device) -> Record:
    """On a GPU, infer a dataclass of tensors in float16, and again in float32 if that overflows."""
    if infers_in_half(device) and not (torch.is_grad_enabled() or torch.is_autocast_enabled()):
        with torch.autocast('cuda', torch.float16):
            record = run()
        vars(record).update(tree_map_only(Tensor, _widened, vars(record)))
        tensors = filter(torch.is_tensor, tree_leaves(vars(record)))
        if torch.stack([tensor.sum().isfinite() for tensor in tensors]).all():
            return record
    return run()


def infers_in_half(device: torch.device) -> bool:
    """Cards before Volta have no tensor cores, and some are far slower in float16."""
    if device.type != 'cuda' or torch.compiler.is_compiling() or _is_exact.get():
        return False
    return os.environ.get(VARIABLE) != '1' and torch.cuda.get_device_capability(device) >= (7, 0)


@contextmanager
def as_on_a_cpu() -> Iterator[None]:
    """Infer in true single precision, which cuDNN's convolutions don't by default."""
    with _CUDNN_SWITCH:
        token, was_enabled = _is_exact.set(True), torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = False
        try:
            yield
        finally:
            torch.backends.cudnn.enabled = was_enabled
            _is_exact.reset(token)


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """The meta device, on which multiply-adds are counted, has no autocast to turn off."""
    if torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


def exact_product(first: Tensor, second: Tensor, pattern: str) -> Tensor:
    """For cosines, which bfloat16 would round to logits a fifth apart, so that classes tie."""
    with without_autocast(first.device):
        return einsum(first.float(), second.float(), pattern)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor
