"""Time `predict` with SigLIP beside benchmarks/plain_script.py, at its 8 frames.

    python -m benchmarks.beside_plain clips DATA [--groups FILE] [--runtimes NAME...]
    python -m benchmarks.beside_plain start DATA
    python -m benchmarks.beside_plain threads DATA

`clips` has each contestant take each clip in turn on one thread, in CPU time with decoding, once
the model and the labels are loaded. The script costs the same on any clip, so runtimes after the
first take every eighth. `start` takes whole commands on one clip, once the caches are warm.
`threads` compares two threads with one, in wall time, so it needs two idle cores.
"""

import argparse
import copy
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks import plain_script
from benchmarks.plain_script import FRAMES, PlainModel
from benchmarks.runtimes import CALIBRATION_FRAMES, RUNTIMES, Tower
from mmovar import Predictor
from mmovar.catalog import VideoList
from mmovar.cli import model_options
from mmovar.tasks.intervals import accuracy, gain

ROUNDS = 3
EVERY = 8
CLIPS_FOR_THREADS = 6
LABELS_AT_START = ('playing golf', 'riding a bike', 'swimming')
# A child's peak starts at its parent's size, so a small process stands between.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def siglip(fast: bool) -> Predictor:
    return Predictor(model='siglip', frames=FRAMES, prompt='person', device='cpu', fast=fast)


def mmovar_on(classes: Sequence[str], fast: bool) -> Callable[[str], int]:
    predictor = siglip(fast)
    return lambda path: classes.index(predictor.predict(path, classes).label)


def clips(videos: VideoList, groups: list[str], runtimes: Sequence[str]) -> None:
    torch.set_num_threads(1)
    plain = PlainModel([name.replace('_', ' ') for name in videos.classes])
    # Static int8 is calibrated on the very clips that it is tested on, which can only help it.
    spread = np.linspace(0, len(videos.files) - 1, CALIBRATION_FRAMES).astype(int)
    examples = torch.stack([plain.pixels(videos.files[index])[0] for index in spread])
    contestants: dict[str, Callable[[str], int]] = {}
    for name in runtimes:
        script = copy.copy(plain)
        script.encode = RUNTIMES[name][1](Tower(plain).eval(), examples)
        contestants[f'The script, {name}'] = script.best_label
    contestants['mmovar --fast'] = mmovar_on(videos.classes, fast=True)
    for best_label in contestants.values():
        best_label(videos.files[-1])
    seconds, answers = np.full((2, len(contestants), len(videos.files)), np.nan)
    for column, path in enumerate(videos.files):
        for row, best_label in enumerate(contestants.values()):
            if row in (0, len(contestants) - 1) or column % EVERY == 0:
                start = time.process_time()
                answers[row, column] = best_label(path)
                seconds[row, column] = time.process_time() - start
    right, means = answers == videos.labels, np.nanmean(seconds, axis=1)
    print(torch.backends.cpu.get_cpu_capability())
    print("| | Clips | Seconds a clip | Times the last | Top-1 | Gain | The first's label (%) |")
    for row, name in enumerate(contestants):
        seen = np.isfinite(answers[row])
        ours, theirs, sources = right[row, seen], right[0, seen], np.array(groups)[seen]
        print(
            f'| {name} | {seen.sum()} | {means[row]:.3f} | {means[row] / means[-1]:.2f} '
            f'| {accuracy(ours, sources)} | {gain(theirs, ours, sources)} '
            f'| {100 * np.mean(answers[row, seen] == answers[0, seen]):.1f} |'
        )


def median_seconds(works: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Take turns, after one round that fills the caches."""
    seconds: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(1 + ROUNDS):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(times[1:]) for name, times in seconds.items()}


def start(video: str) -> None:
    ours = [sys.executable, '-m', 'mmovar']
    predict = [*ours, 'predict', video, '--model', 'siglip', '--labels', *LABELS_AT_START]
    with TemporaryDirectory() as index:
        cost_of([*ours, 'index', video, '--model', 'siglip', '--index', index])
        commands = {
            'import torch': [sys.executable, '-c', 'import torch'],
            'The script': [sys.executable, plain_script.__file__, video, *LABELS_AT_START],
            'predict': predict,
            'predict --fast': [*predict, '--fast'],
            'search': [*ours, 'search', 'a person falls', '--index', index],
        }
        rounds = [list(map(cost_of, commands.values())) for _ in range(1 + ROUNDS)]
    costs = np.median(rounds[1:], axis=0)
    print('| | Seconds | Times the first | Peak (GB) |')
    for name, (seconds, peak) in zip(commands, costs, strict=True):
        print(f'| {name} | {seconds:.1f} | {seconds / costs[0, 0]:.2f} | {peak / 1e9:.2f} |')


def cost_of(command: Sequence[str]) -> tuple[float, float]:
    """Return a command's CPU seconds on one thread, and its peak bytes."""
    settings = dict(os.environ, OMP_NUM_THREADS='1')
    printed = subprocess.check_output([sys.executable, '-c', _METER, *command], env=settings)
    seconds, kibibytes = map(float, printed.split())
    return seconds, 1024 * kibibytes


def threads(videos: VideoList) -> None:
    spread = videos.files[:: len(videos.files) // CLIPS_FOR_THREADS][:CLIPS_FOR_THREADS]
    matrix = torch.rand(3072, 3072)

    def predicting(fast: bool) -> Callable[[], object]:
        predictor = siglip(fast)
        some = spread if fast else spread[:1]
        return lambda: list(predictor.predict_many(some, videos.classes))

    def on(count: int, work: Callable[[], object]) -> object:
        torch.set_num_threads(count)
        return work()

    # ONNX Runtime fixes its threads at the first call, so each count has a Predictor of its own.
    makers: dict[str, Callable[[], Callable[[], object]]] = {
        'A large matrix product': lambda: lambda: matrix @ matrix,
        'predict': partial(predicting, False),
        'predict --fast': partial(predicting, True),
    }
    print('| | One thread | Two | Gain |')
    for name, make in makers.items():
        one, two = median_seconds({str(n): partial(on, n, make()) for n in (1, 2)}).values()
        print(f'| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['clips', 'start', 'threads'])
    model_options.add_data(parser)
    parser.add_argument('--runtimes', nargs='+', choices=RUNTIMES, default=['torch'])
    flags = parser.parse_args()
    videos, groups, *_ = model_options.data_of(flags, empty_classes=True)
    if flags.what == 'clips':
        clips(videos, groups, flags.runtimes)
    elif flags.what == 'start':
        start(videos.files[0])
    else:
        threads(videos)


if __name__ == '__main__':
    main()
