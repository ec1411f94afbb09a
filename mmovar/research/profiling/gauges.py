"""Clocks and memory gauges for the CPU and a GPU."""

import gc
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmovar.research.profiling.parts import Gauge, increments


def uses_cpu_time(device: torch.device) -> bool:
    """CPU time ignores other programs' load, but measures speed only for one thread."""
    return device.type == 'cpu' and torch.get_num_threads() == 1


def stopwatch(device: torch.device) -> Gauge:
    """Return a gauge of seconds, which waits for the device to finish its work."""

    def now() -> float:
        if device.type == 'cuda':
            torch.cuda.synchronize(device)
        return time.process_time() if uses_cpu_time(device) else time.perf_counter()

    return increments(now)


def total_memory(device: torch.device) -> int:
    if device.type == 'cuda':
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE')


@contextmanager
def peak_memory(device: torch.device) -> Iterator[Gauge]:
    """Yield a gauge of the most bytes that tensors held. Make those tensors within the block."""
    gc.collect()
    if device.type != 'cuda':
        with _LiveTensors() as tensors:
            yield tensors.take_peak
        return

    def take_peak() -> int:
        peak = torch.cuda.max_memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        return peak

    yield take_peak


class _LiveTensors(TorchDispatchMode):
    """Add up the storage of operations' results, as PyTorch does only for a GPU.

    The process's own size would not do: it keeps the heap that an earlier pass has freed.
    """

    def __init__(self) -> None:
        super().__init__()
        self._storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._live = self._peak = 0

    def take_peak(self) -> int:
        peak, self._peak = self._peak, self._live
        return peak

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            storage = tensor.untyped_storage()
            if storage not in self._storages:
                self._storages.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self._live += size
        self._peak = max(self._peak, self._live)
