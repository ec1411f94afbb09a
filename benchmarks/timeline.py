"""Measure `mmovar timeline` on demo clips joined at known times, and its memory on a long video."""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mmovar.demo import shapes
from mmovar.demo.videos import FPS
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.inference.timeline import Timeline, TimelineFinder
from mmovar.video import find_videos, iter_frames, write_video

CLIP_SECONDS = shapes.FRAMES / FPS
Stretch = tuple[str | None, np.ndarray]


def stretches(folder: Path, count: int, seed: int, share_of_none: float) -> Iterator[Stretch]:
    """Yield test clips with their labels, and empty scenes and standing shapes with None."""
    random, clips = np.random.default_rng(seed), find_videos(folder)
    for _ in range(count):
        if random.random() >= share_of_none:
            clip = clips[random.integers(len(clips))]
            yield clip.parent.name, np.stack([frame for _, frame in iter_frames(clip)])
            continue
        scene = shapes.random_background(random)
        thing = shapes.OBJECTS[random.integers(len(shapes.OBJECTS))]
        standing = shapes.draw(scene, *thing, shapes.random_pose(random))
        still = standing if random.random() < 0.5 else np.asarray(scene)
        # Odd lengths keep the joins from falling on the windows' edges.
        yield None, np.stack([still] * int(random.integers(FPS, 3 * FPS)))


def join(parts: Iterator[Stretch], path: Path) -> list[str | None]:
    """Write the stretches as one video, and return each frame's true label."""
    truth: list[str | None] = []

    def frames() -> Iterator[np.ndarray]:
        for label, pictures in parts:
            truth.extend([label] * len(pictures))
            yield from pictures

    write_video(path, frames(), FPS)
    return truth


def overlap(timeline: Timeline, truth: Sequence[str | None]) -> str:
    """Give the time with the right label over the time with any, true or found, and its parts."""
    middles, true = (np.arange(len(truth)) + 0.5) / FPS, np.array(truth)
    found = np.full(len(truth), None)
    for label, start, end, _ in timeline.segments:
        found[(start <= middles) & (middles < end)] = label
    is_action, is_found = true.astype(bool), found.astype(bool)
    right = is_action & (found == true)
    return (
        f'threshold {timeline.threshold:.3f}, '
        f'IoU {right.sum() / (is_action | is_found).sum():.2f}, '
        f'actions right {right.sum() / is_action.sum():.0%}, '
        f'none rejected {1 - is_found[~is_action].mean():.0%}'
    )


def measure_overlap(finder: TimelineFinder, clips: Path, scratch: Path) -> None:
    truth = join(stretches(clips, 300, seed=0, share_of_none=1 / 3), scratch / 'joined.mp4')
    join(stretches(clips, 60, seed=1, share_of_none=1), scratch / 'none.mp4')
    print(f'{len(truth) / FPS:.0f} s, of which {truth.count(None) / len(truth):.0%} is none')
    thresholds = {
        'no threshold': 0,
        'default': 0.5,
        'calibrated': finder.calibrate(scratch / 'none.mp4'),
    }
    for name, threshold in thresholds.items():
        print(f'{name}: {overlap(finder.find(scratch / "joined.mp4", threshold), truth)}')


def measure_memory(finder: TimelineFinder, clips: Path, scratch: Path) -> None:
    loop = np.concatenate([frames for _, frames in stretches(clips, 20, 0, 1 / 3)])
    write_video(scratch / 'hour.mp4', (loop[n % len(loop)] for n in range(3600 * FPS)), FPS)
    minutes, start = [60, 30, 10, 1], time.process_time()

    def report(seconds: float) -> None:
        if minutes and seconds >= 60 * minutes[-1]:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f'peak resident memory after {minutes.pop()} min: {peak:.0f} MiB')

    finder.find(scratch / 'hour.mp4', progress=report)
    print(f'CPU time: {time.process_time() - start:.0f} s')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('demo', nargs='?', type=Path, default=Path('work_dirs/demo'))
    parser.add_argument('--method', default='simva', help="whose checkpoint in the demo's folder")
    parser.add_argument('--memory', action='store_true', help='measure memory on an hour of video')
    flags = parser.parse_args()
    scorer = Scorer(load_model(flags.demo / f'{flags.method}.pth'), 'cpu')
    clips = flags.demo / 'shapes/base'
    finder = TimelineFinder(scorer, clips, window=CLIP_SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        (measure_memory if flags.memory else measure_overlap)(finder, clips, Path(scratch))


if __name__ == '__main__':
    main()
