"""Why a run is on the CPU, and why a GPU that is present can't be used."""

import ctypes
import os
import re
from contextlib import suppress
from pathlib import Path

import torch

_VISIBLE = 'CUDA_VISIBLE_DEVICES'
_PCI = Path('/sys/bus/pci/devices')
_DEVICES = Path('/dev')
_NVIDIA, _DISPLAY_CLASS = '0x10de', '0x03'
_OTHER_BUILD = 'Install a build of PyTorch that suits it (https://pytorch.org/get-started/locally)'


def cpus_were_asked_for() -> bool:
    return os.environ.get(_VISIBLE) in ('', '-1')


def why_on_cpu() -> str:
    """Give the likely reason that PyTorch has no GPU."""
    if cpus_were_asked_for():
        return f'{_VISIBLE}={os.environ[_VISIBLE]!r} hides all GPUs.'
    return gpu_problem() or 'No NVIDIA GPU was found.'


def gpu_problem() -> str | None:
    """Say why this machine's GPUs can't be used. None if they can, are hidden, or don't exist."""
    if torch.cuda.is_available():
        return _card_without_kernels()
    if cpus_were_asked_for() or not _has_nvidia_card():
        return None
    built = torch.version.cuda
    if built is None:
        return (
            f'This machine has an NVIDIA GPU, but PyTorch was built without CUDA. {_OTHER_BUILD}.'
        )
    driver = _drivers_cuda_version()
    if driver is None:
        return (
            'This machine has an NVIDIA GPU, but its driver (libcuda.so.1) was not found. Install '
            'the driver, or start the container with --gpus all.'
        )
    # A driver runs every release of its own major version.
    if driver[0] < int(built.split('.')[0]):
        return (
            f'The NVIDIA driver supports CUDA up to {driver[0]}.{driver[1]}, and PyTorch was built '
            f'for {built}. {_OTHER_BUILD}, or update the driver.'
        )
    try:
        torch.cuda.init()
    except RuntimeError as error:
        chosen = f' {_VISIBLE} is {os.environ[_VISIBLE]!r}.' if _VISIBLE in os.environ else ''
        return f"CUDA doesn't start.{chosen} See whether nvidia-smi works. PyTorch says: {error}"
    return None


def _has_nvidia_card() -> bool:
    """Look at the bus, which needs no driver, and at the devices, which sandboxes show instead."""
    for vendor in _PCI.glob('*/vendor'):
        with suppress(OSError):
            kind = vendor.with_name('class').read_text()
            if vendor.read_text().startswith(_NVIDIA) and kind.startswith(_DISPLAY_CLASS):
                return True
    return any(_DEVICES.glob('nvidia[0-9]*'))


def _drivers_cuda_version() -> tuple[int, int] | None:
    number = ctypes.c_int()
    try:
        ctypes.CDLL('libcuda.so.1').cuDriverGetVersion(ctypes.byref(number))
    except OSError:
        return None
    return (number.value // 1000, number.value % 1000 // 10) if number.value else None


def _card_without_kernels() -> str | None:
    """PyTorch counts such a card as available, and then fails at its first operation."""
    targets = torch.cuda.get_arch_list()
    built = [
        (kind, divmod(int(number), 10))
        for kind, number in re.findall(r'(sm|compute)_(\d+)', ' '.join(targets))
    ]
    problems = []
    for index in range(torch.cuda.device_count() if built else 0):
        card = torch.cuda.get_device_capability(index)
        # Machine code runs within its major version, and PTX (`compute`) on every later card.
        if any(low <= card and (kind == 'compute' or low[0] == card[0]) for kind, low in built):
            return None  # A run may well not touch the others, such as an old card for the screen.
        problems.append(f'{torch.cuda.get_device_name(index)} (sm_{card[0]}{card[1]})')
    if not problems:
        return None
    return (
        f'PyTorch has no kernels for the {problems[0]}, only for {", ".join(targets)}. '
        f'{_OTHER_BUILD}.'
    )
