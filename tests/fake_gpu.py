"""Tensors that say that they are on a GPU, and refuse what a GPU's would. The CPU computes."""

import threading
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tests.machines import pretend

_TAKE_ANY = ('copy_', '__set__', '_has_compatible_shallow_copy_type', '_parse_to')


class OnGpu(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __deepcopy__(self, memo):
        copied = self.detach().clone().requires_grad_(self.requires_grad)
        vars(copied).update(vars(self))
        return copied


class Gpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, '__name__', '')
        tensors = [it for it in tree_leaves((args, kwargs)) if isinstance(it, Tensor)]
        is_there = any(isinstance(it, OnGpu) for it in tensors)
        if name == '__get__' and is_there:
            facts = {'device': self.device, 'is_cpu': False, f'is_{self.device.type}': True}
            if (fact := getattr(func.__self__, '__name__', '')) in facts:
                return facts[fact]
        if name in ('to', 'cpu'):
            return self._moved(args[0], *(args[1:] if name == 'to' else ['cpu']), **kwargs)
        if name in ('numpy', '__array__') and is_there:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        if name in ('__getitem__', '__setitem__'):
            if not isinstance(args[0], OnGpu):
                self._check_alike(func, [args[0], *tree_leaves(args[1])])
            is_there = isinstance(args[0], OnGpu)
        elif kwargs.get('device') is not None and name != '_parse_to':
            if is_there := torch.device(kwargs['device']).type == self.device.type:
                kwargs['device'] = 'cpu'
        elif name not in _TAKE_ANY and not name.startswith('new_'):
            self._check_alike(func, tensors)
        result = func(*args, **kwargs)
        for each in tree_leaves(result) if is_there else ():
            if isinstance(each, Tensor) and not any(each is it for it in tensors):
                self._place(each)
        return result

    def _moved(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = self.device if isinstance(args[0], OnGpu) else 'cpu', args[0].dtype
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        was_there = isinstance(tensor, OnGpu)
        is_there = was_there if device is None else device.type == self.device.type
        moved = tensor.to(dtype or tensor.dtype, copy=copy or is_there != was_there)
        return self._place(moved) if is_there else moved

    def _place(self, tensor):
        if self.device.type == 'mps' and tensor.dtype == torch.float64:
            raise TypeError("The MPS framework doesn't support float64")
        tensor.__class__ = OnGpu
        return tensor

    def _check_alike(self, func, tensors):
        tensors = [it for it in tensors if isinstance(it, Tensor)]
        if len({isinstance(it, OnGpu) for it in tensors if it.ndim or isinstance(it, OnGpu)}) > 1:
            raise RuntimeError(f'{func}: found two devices, {self.device} and cpu')


@contextmanager
def fake_gpu(kind, patch, folder):
    """Make a ``'cuda'`` or an ``'mps'`` device the machine's default, in every thread."""
    if kind == 'cuda':
        pretend(patch, folder, cards=[(9, 0)])
        patch.setattr(torch.cuda, 'get_device_capability', lambda device: (9, 0))
        patch.setattr(torch.cuda, 'mem_get_info', lambda device: (2**33, 2**33))
    else:
        patch.setattr(torch.backends.mps, 'is_available', lambda: True)
    patch.setenv('MMOVAR_BACKEND', 'torch')
    patch.setattr(torch.__future__, '_overwrite_module_params_on_conversion', True)
    run = threading.Thread.run

    def run_with_it(thread):
        with Gpu(kind):
            run(thread)

    patch.setattr(threading.Thread, 'run', run_with_it)
    with Gpu(kind):
        yield
