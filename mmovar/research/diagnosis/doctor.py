"""Examine an installation. Whatever may be broken is imported late, and its error is a finding."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mmovar import __version__
from mmovar.config.upstream.repairs import APPLIED

_DISTRIBUTIONS = (
    *('torch', 'torchvision', 'triton', 'mamba-ssm', 'numpy', 'av'),
    *('opencv-python', 'opencv-contrib-python', 'opencv-python-headless'),
    *('mmaction2', 'mmengine', 'mmcv', 'mmcv-lite', 'open_clip_torch', 'timm', 'transformers'),
)
_MODULES = ('torch', 'av', 'cv2', 'open_clip', 'mmaction.models', 'mmaction.datasets')
_MAIN_JOB = {'video': 'video', 'loader worker': 'loader_worker', 'Runner': 'runner'}
_INFERENCE = {
    'predict': 'clips',
    'timeline': 'timelines',
    'stored features': 'shared_store',
    'with little memory': 'little_memory',
}


class Finding(NamedTuple):
    """One line of the report. ``passed`` is None for a fact, which can't fail."""

    section: str
    subject: str
    detail: str
    passed: bool | None = None


def examine(methods: Sequence[str] = ()) -> Iterator[Finding]:
    """Yield each finding as it is made. The checks run on every GPU, or else on the CPU.

    Each of ``methods`` takes a mixed-precision step too.
    """
    yield from _versions()
    for module in _MODULES:
        yield _attempt('Imports', module, partial(_import, module))
    for subject, check in _MAIN_JOB.items():
        yield _attempt('The main job, in miniature', subject, partial(_in_scratch, check))
    for repair, package in APPLIED.items():
        yield Finding('Repairs applied', package, repair)
    try:
        yield from _devices(methods)
    except Exception as error:  # Libraries and drivers raise errors of many kinds.
        yield _failure('Devices', 'the remaining checks', error)


def _versions() -> Iterator[Finding]:
    yield Finding('Versions', 'mmovar', __version__)
    yield Finding('Versions', 'Python', f'{platform.python_version()} on {platform.platform()}')
    for name in _DISTRIBUTIONS:
        with suppress(PackageNotFoundError):
            yield Finding('Versions', name, version(name))


def _import(module: str) -> tuple[str, bool]:
    import_module(module)
    return 'it loads', True


def _in_scratch(check: str) -> tuple[str, bool]:
    with TemporaryDirectory() as folder:
        return getattr(import_module('mmovar.research.diagnosis.main_job'), check)(Path(folder))


def _devices(methods: Sequence[str]) -> Iterator[Finding]:
    import torch

    from mmovar.ops import available_backends
    from mmovar.ops.gpu.availability import gpu_problem, why_on_cpu
    from mmovar.research.diagnosis import checks

    vectors = torch.backends.cpu.get_cpu_capability()
    yield Finding('Devices', 'cpu', f'{vectors}, threads: {torch.get_num_threads()}')
    # The count may come from the driver's management library, which sees unusable cards too.
    usable = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.device('cuda', index) for index in range(usable)]
    for gpu in gpus:
        facts = torch.cuda.get_device_properties(gpu)
        size = f'{facts.total_memory / 2**30:.0f} GiB, sm_{facts.major}{facts.minor}'
        yield Finding('Devices', str(gpu), f'{facts.name}, {size}, CUDA {torch.version.cuda}')
    if problem := gpu_problem():
        yield Finding('Devices', 'cuda', problem, False)
        gpus = []
    elif not gpus:
        build = f'for CUDA {torch.version.cuda}' if torch.version.cuda else 'without CUDA'
        yield Finding('Devices', 'cuda', f'{why_on_cpu()} PyTorch was built {build}.')
    elif 'triton' in available_backends(gpus[0]):
        yield _attempt('Devices', "Triton's build tools", checks.triton_build_tools)

    for device in gpus or [torch.device('cpu')]:
        attempt = partial(_attempt, f'Checks on {device}, against plain PyTorch in float32')
        yield attempt("the scan's back end", partial(checks.chosen_backend, device))
        halves = checks.half_precisions(device)
        for backend in available_backends(device):
            for dtype in ['float32', *halves] if backend != 'torch' else halves:
                yield attempt(
                    f'{backend}, {dtype}', partial(checks.kernels, backend, device, dtype)
                )
        for dtype in halves:
            yield attempt(f'training step, {dtype}', partial(checks.training_step, device, dtype))
            for method in methods:
                step = partial(checks.training_step, device, dtype, method)
                yield attempt(f'{method}, {dtype}', step)
        for subject, check in _INFERENCE.items() if gpus else ():
            yield attempt(subject, partial(_inference, check, device))


def _inference(check: str, device: object) -> tuple[str, bool]:
    return getattr(import_module('mmovar.research.diagnosis.inference'), check)(device)


def _attempt(section: str, subject: str, check: Callable[[], tuple[str, bool]]) -> Finding:
    try:
        return Finding(section, subject, *check())
    except Exception as error:  # Libraries and drivers raise errors of many kinds.
        return _failure(section, subject, error)


def _failure(section: str, subject: str, error: Exception) -> Finding:
    return Finding(section, subject, f'{type(error).__name__}: {error}', False)
