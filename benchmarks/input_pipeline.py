"""Time SimVA's training input against MMAction2's stock decord pipeline.

    python -m benchmarks.input_pipeline [VIDEO ...]

Both take 16 frames by segment, scale, crop, flip and jitter them on one thread. Ours also turns
one clip in five grey, for which MMAction2 has no transform. Times are CPU time for a clip.
The copy is the one that ``mmovar.video.transcode`` writes.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope
from rich.console import Console
from rich.table import Table

from mmovar.video import probe, transcode, write_video

PACK = [dict(type='FormatShape', input_format='NCTHW'), dict(type='PackActionInputs')]
OURS = [
    dict(type='mmovar.LoadClip', num_frames=16, short_side=256),
    dict(type='mmovar.MultiScaleCrop', size=224),
    dict(type='mmovar.Flip'),
    dict(type='mmovar.ColorJitter'),
    dict(type='mmovar.Grayscale'),
    *PACK,
]
STOCK_JITTER = dict(type='ColorJitter', brightness=0.4, contrast=0.4, saturation=0.2, hue=0.1)
STOCK = [
    dict(type='DecordInit', num_threads=1),
    dict(type='UniformSample', clip_len=16),
    dict(type='DecordDecode'),
    dict(type='Resize', scale=(-1, 256)),
    dict(type='MultiScaleCrop', input_size=224, scales=(1, 0.875, 0.75, 0.66)),
    dict(type='Resize', scale=(224, 224), keep_ratio=False),
    dict(type='Flip'),
    dict(type='RandomApply', transforms=[STOCK_JITTER], prob=0.8),
    *PACK,
]
SIZES = ((340, 256), (1280, 720))
FPS, SECONDS = 30, 10


def scene(width: int, height: int) -> Iterator[np.ndarray]:
    """Yield a shaky pan over detail at every scale, with objects that move across it."""
    rng = np.random.default_rng(0)
    canvas = (2 * width, 2 * height)
    layers = [
        cv2.resize(rng.normal(0, spread, (cells, cells, 3)).astype(np.float32), canvas)
        for cells, spread in ((6, 45), (24, 25), (96, 14), (height // 2, 7))
    ]
    backdrop = (128 + np.sum(layers, axis=0)).clip(0, 255).astype(np.uint8)
    paths = rng.uniform(0.5, 2, (6, 2))
    side = height // 4
    for seconds in np.arange(FPS * SECONDS) / FPS:
        camera = cv2.getRotationMatrix2D((width, height), np.sin(2 * seconds), 1 + seconds / 100)
        pan = np.array([width, height]) * (0.2 + 0.05 * seconds) + rng.normal(0, 0.4, 2)
        camera[:, 2] = camera[:, 2] - pan
        frame = cv2.warpAffine(backdrop, camera, (width, height))
        for number, speeds in enumerate(paths):
            room = np.array([width, height]) - side
            left, top = (room * (0.5 + 0.5 * np.sin(speeds * seconds + number))).astype(int)
            texture = backdrop[number * side : (number + 1) * side, :side]
            frame[top : top + side, left : left + side] = 255 - texture
        yield frame


def generate_videos(folder: Path) -> list[Path]:
    paths = [folder / f'{width}x{height}.mp4' for width, height in SIZES]
    for path, size in zip(paths, SIZES, strict=True):
        write_video(path, scene(*size), FPS)
    return paths


def time_in_turns(jobs: list[tuple[Compose, Path]], num_clips: int) -> np.ndarray:
    """Give each job's mean seconds a clip. Taking turns spreads the machine's noise evenly."""
    seconds = np.zeros((1 + num_clips, len(jobs)))
    for clip, job in np.ndindex(seconds.shape):
        pipeline, path = jobs[job]
        start = time.process_time()
        pipeline(dict(filename=str(path), start_index=0, modality='RGB', seed=clip))
        seconds[clip, job] = time.process_time() - start
    return seconds[1:].mean(axis=0)  # The first round warms up.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('videos', nargs='*', type=Path, help='default: two generated videos')
    parser.add_argument('--clips', type=int, default=20, help='clips timed for each video')
    args = parser.parse_args()

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    random.seed(0)
    np.random.seed(0)
    init_default_scope('mmaction')
    stock, ours = Compose(STOCK), Compose(OURS)

    table = Table('Video', 'Mbit/s', 'Stock', 'Ours', 'Ours on a copy', 'Its size')
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, 'copy.mp4')
        for video in args.videos or generate_videos(Path(folder)):
            transcode(video, copy)
            jobs = [(stock, video), (ours, video), (ours, copy)]
            baseline, *times = time_in_turns(jobs, args.clips)
            size, duration = video.stat().st_size, probe(video).duration
            table.add_row(
                video.name,
                f'{8e-6 * size / duration:.1f}' if duration else '',
                f'{1000 * baseline:.0f} ms',
                *(f'{1000 * seconds:.0f} ms ({baseline / seconds:.1f}×)' for seconds in times),
                f'{copy.stat().st_size / size:.0%}',
            )
    Console(markup=False).print(table)


if __name__ == '__main__':
    main()
