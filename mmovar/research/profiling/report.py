"""Count and measure some configs, and gather the figures as plain data."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmovar import __version__
from mmovar.catalog.limits import MAX_CLASSES
from mmovar.config.recognizers import is_open_vocabulary
from mmovar.encoding.runtimes.precisions import pick_device
from mmovar.errors import InputError
from mmovar.ops import pick_backend
from mmovar.research.profiling.counting import count
from mmovar.research.profiling.estimates import estimate
from mmovar.research.profiling.gauges import total_memory, uses_cpu_time
from mmovar.research.profiling.measuring import measure
from mmovar.research.profiling.workloads import Workload, make_workload, write_stand_in_video

FORMAT = 1
_PAPER = Path(__file__).parents[1] / 'reproduction/papers/simva_costs.json'
_LOADERS = {'inference': 'test_dataloader', 'training': 'train_dataloader'}


def profile(
    configs: Mapping[str, Config],
    passes: Sequence[str],
    *,
    classes: int | None = None,
    batch_size: int | None = None,
    repeats: int = 3,
    device: str | None = None,
    video: Path | None = None,
    announce: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Return what ``mmovar benchmark --json`` prints. With no ``repeats``, only count."""
    chosen = pick_device(device)
    _check(configs, chosen, classes, batch_size, repeats)
    results = []
    with TemporaryDirectory() as folder, DefaultScope.overwrite_default_scope('mmaction'):
        video = video or write_stand_in_video(Path(folder, 'stand_in.mp4'))
        workloads = {
            (name, kind): make_workload(config, kind == 'training', video, classes)
            for name, config in configs.items()
            for kind in passes
            if config.get(_LOADERS[kind])
        }
        if not workloads:
            raise InputError(f'{", ".join(configs)} has no {passes[0]}. Choose the other --passes.')
        for (name, kind), workload in workloads.items():
            announce(f'{name}, {kind}')
            figures = _figures(workload, chosen, batch_size, repeats, announce)
            results.append({'config': name, 'pass': kind, **figures})
    paper = json.loads(_PAPER.read_bytes())
    return dict(format=FORMAT, setup=_setup(chosen), results=results, paper=paper)


def _check(
    configs: Mapping[str, Config],
    device: torch.device,
    classes: int | None,
    batch_size: int | None,
    repeats: int,
) -> None:
    if device.type not in ('cpu', 'cuda'):
        raise InputError(f"Memory can't be measured on {device}. Use --device cpu or cuda.")
    if classes is not None and not 1 <= classes <= MAX_CLASSES:
        raise InputError(f'--classes is {classes}. Give a number from 1 to {MAX_CLASSES:,}.')
    if batch_size is not None and batch_size < 1:
        raise InputError(f'--batch-size is {batch_size}. Give 1 or more.')
    if repeats < 0:
        raise InputError(f'--repeats is {repeats}. Give 1 or more, or 0 to count only.')
    for name, config in configs.items():
        if not is_open_vocabulary(config.get('model')):
            raise InputError(f"{name} has none of mmovar's recognizers. Give a config that does.")


def _figures(
    workload: Workload,
    device: torch.device,
    batch_size: int | None,
    repeats: int,
    announce: Callable[[str], None],
) -> dict[str, Any]:
    counts = count(workload)
    only_counted = dict(counts=asdict(counts), measured=None, estimates=None)
    if not repeats:
        return only_counted
    on_gpu = device.type == 'cuda'
    batch_size = batch_size or (workload.loader['batch_size'] if on_gpu else 1)
    try:
        measured = measure(workload, device, batch_size, repeats)
    except torch.OutOfMemoryError:
        announce(
            f'Not measured: the batch and one more clip, {batch_size + 1} in all, '
            f'overfill {device}. Lower --batch-size, or set --cfg-options model.recompute=True.'
        )
        return only_counted
    estimates = estimate(workload, measured, counts.views, total_memory(device), on_gpu)
    return dict(counts=asdict(counts), measured=asdict(measured), estimates=asdict(estimates))


def _setup(device: torch.device) -> dict[str, Any]:
    return dict(
        mmovar=__version__,
        torch=torch.__version__,
        device=torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU',
        memory_bytes=total_memory(device),
        threads=torch.get_num_threads(),
        clock='CPU time' if uses_cpu_time(device) else 'wall time',
        backend=pick_backend(device),
    )
