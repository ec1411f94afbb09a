"""Time the aggregator on one clip, beside the same model from other libraries and beside the ViT.

Run it as `python -m benchmarks.aggregator`. Each row is measured in a process of its own.
With `mmovar` and `floor` in the forward pass, a summary follows, for which the two take turns in
one process, since a shared machine's speed drifts from row to row.
"""

import argparse
import multiprocessing
import re
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from rich.progress import track
from torch import Tensor, nn

from benchmarks.measuring import best_seconds, common_flags, installed_mixers, print_table
from mmovar.layers import VolumeAggregator, count_multiply_adds
from mmovar.ops import pick_backend
from mmovar.ops.cpu.library import library

OURS = ('mmovar', 'mmovar-torch')
BASELINES = ('transformers', 'mambapy', 'mamba-ssm')
YARDSTICKS = ('vit', 'floor')
GIB = 2**30


class Entry(NamedTuple):
    name: str
    mode: str
    classes: int


class Result(NamedTuple):
    """A pass's time, the process's peak bytes, and how many of them the pass added."""

    seconds: float
    peak: int
    added: int


def build(name: str, flags: argparse.Namespace) -> nn.Module:
    if name in OURS:
        return VolumeAggregator(channels=flags.channels, backend=name.partition('-')[2] or None)
    if name == 'vit':
        import open_clip

        return open_clip.CLIP(**open_clip.get_model_config('ViT-B-16')).visual
    from benchmarks.reference import ReferenceAggregator

    return ReferenceAggregator((flags.grid, flags.grid), channels=flags.channels, mixer=name)


def make_pass(model: nn.Module, entry: Entry, flags: argparse.Namespace) -> Callable[[], None]:
    training = entry.mode == 'train'
    clip = (flags.frames, flags.grid, flags.grid)
    shapes: list[tuple[int, ...]] = [(1, entry.classes, *clip), (1, *clip, 512)]
    if entry.name == 'vit':
        shapes = [(flags.frames, 3, 224, 224)]
    inputs = [torch.randn(shape, device=flags.device, requires_grad=training) for shape in shapes]

    def run() -> None:
        with torch.set_grad_enabled(training):
            output: Tensor = model.train(training)(*inputs)
            if training:
                output.mean().backward()

    return run


def measure(entry: Entry, flags: argparse.Namespace) -> Result:
    torch.set_num_threads(flags.threads)
    torch.manual_seed(0)
    if entry.name == 'floor':
        return Result(floor_seconds(entry.classes, flags), 0, 0)
    model = build(entry.name, flags).to(flags.device)
    # A tiny pass pays for compiling and for lazy imports.
    tiny = argparse.Namespace(**{**vars(flags), 'frames': 2})
    make_pass(model, entry._replace(classes=1), tiny)()
    before = memory(flags.device, peak=False)
    seconds = best_seconds(make_pass(model, entry, flags), flags, flags.seconds)
    peak = memory(flags.device, peak=True)
    return Result(seconds, peak, peak - before)


def floor_seconds(classes: int, flags: argparse.Namespace) -> float:
    """The time of the forward pass's multiply-adds, at the speed of one large matrix product."""
    side = 1536 if flags.device == 'cpu' else 8192
    matrix = torch.randn(side, side, device=flags.device)
    model = VolumeAggregator(channels=flags.channels)
    count = count_multiply_adds(model, classes, flags.frames, (flags.grid, flags.grid))
    return count / side**3 * best_seconds(lambda: matrix @ matrix, flags, 1)


def summarise(flags: argparse.Namespace) -> list[str]:
    """Say how the forward pass compares with its floor and with plain PyTorch."""
    torch.manual_seed(0)
    model = VolumeAggregator(channels=flags.channels).to(flags.device)
    backend = pick_backend(flags.device)
    kernels = f'{backend} with {library().instructions}' if backend == 'c' else backend
    clip = (flags.frames, flags.grid, flags.grid)
    similarity = torch.randn(1, flags.classes, *clip, device=flags.device)
    patches = torch.randn(1, *clip, 512, device=flags.device)
    forward = torch.no_grad()(partial(model, similarity, patches))

    def take_turns(threads: int) -> tuple[float, float]:
        torch.set_num_threads(threads)
        timing = argparse.Namespace(**{**vars(flags), 'threads': threads})
        return best_seconds(forward, timing, 0), floor_seconds(flags.classes, timing)

    torch.set_num_threads(flags.threads)
    scores = forward()
    step = make_pass(model, Entry('mmovar', 'train', flags.classes), flags)
    ratios, steps, gains, floor_gains = [], [], [], []
    for _ in range(flags.rounds):
        seconds, floor = take_turns(flags.threads)
        ratios.append(seconds / floor)
        if 'train' in flags.modes:
            steps.append(best_seconds(step, flags, 0) / (3 * floor))
        if flags.more_threads:
            faster, faster_floor = take_turns(flags.more_threads)
            gains.append(seconds / faster)
            floor_gains.append(floor / faster_floor)
    model.backend = 'torch'
    difference = (scores - forward()).abs().max()
    lines = [
        f'Back end: {kernels}',
        f'Forward pass over its floor: {spread(ratios)}',
        f'Largest difference from plain PyTorch: {difference:.1e}, '
        f'in scores of up to {scores.abs().max():.2f}',
    ]
    if steps:
        lines.append(f'Training step over three times that floor: {spread(steps)}')
    if gains:
        lines.append(
            f'Gain from {flags.more_threads} threads: {spread(gains)}, '
            f'and for a large matrix product {spread(floor_gains)}'
        )
    return lines


def spread(values: list[float]) -> str:
    """The median, then the range."""
    return f'{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})'


def memory(device: str, peak: bool) -> int:
    """Bytes that are resident, or allocated on a GPU."""
    if device != 'cpu':
        return (torch.cuda.max_memory_allocated if peak else torch.cuda.memory_allocated)(device)
    # getrusage's peak would include the parent's.
    status = dict(re.findall(r'(Vm\w+):\s+(\d+)', Path('/proc/self/status').read_text()))
    return 1024 * int(status['VmHWM' if peak else 'VmRSS'])


def list_entries(flags: argparse.Namespace) -> list[Entry]:
    entries = []
    for mode in flags.modes:
        for name in flags.contestants or ['mmovar', *installed_mixers(flags.device), *YARDSTICKS]:
            if name in YARDSTICKS and mode == 'train':
                continue
            whole = name not in BASELINES or (name, mode) == ('transformers', 'forward')
            classes = flags.classes if whole else min(flags.classes, flags.baseline_classes)
            entries.append(Entry(name, mode, classes))
    return entries


def main() -> None:
    parser = common_flags(__doc__)
    parser.add_argument(
        '--contestants',
        nargs='+',
        choices=OURS + BASELINES + YARDSTICKS,
        help="a baseline is timm's Swin with that library's Mamba; None runs those installed",
    )
    modes = ['forward', 'train']
    parser.add_argument('--modes', nargs='+', choices=modes, default=modes, help='passes to time')
    parser.add_argument('--classes', type=int, default=100, help='M')
    parser.add_argument(
        '--baseline-classes',
        type=int,
        default=10,
        help="M for the baselines, which need gigabytes; transformers' forward pass takes them all",
    )
    parser.add_argument('--seconds', type=float, default=10, help='repeat each row for this long')
    parser.add_argument('--rounds', type=int, default=5, help="the summary's turns; 0 omits it")
    parser.add_argument(
        '--more-threads', type=int, help='add the gain from this many threads to the summary'
    )
    flags = parser.parse_args()

    results = {}
    for entry in track(list_entries(flags), 'Measuring', transient=True):
        with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as child:
            results[entry] = child.submit(measure, entry, flags).result()
    each = {(e.name, e.mode): result.seconds / e.classes for e, result in results.items()}
    rows = [
        (
            name,
            mode,
            '' if name == 'vit' else str(classes),
            f'{seconds:.3f}',
            '' if name == 'vit' else f'{1000 * seconds / classes:.1f}',
            f'{each[name, mode] / each["mmovar", mode]:.2f}' if ('mmovar', mode) in each else '',
            *(f'{size / GIB:.2f}' if peak else '' for size in (peak, added)),
        )
        for (name, mode, classes), (seconds, peak, added) in results.items()
    ]
    header = ['', 'Pass', 'M', 'Seconds', 'ms a class', '× mmovar', 'Peak GiB', 'Added GiB']
    print_table(flags, header, rows)
    if flags.rounds > 0 and {('mmovar', 'forward'), ('floor', 'forward')} <= each.keys():
        print(*summarise(flags), sep='\n')


if __name__ == '__main__':
    main()
