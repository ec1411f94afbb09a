"""Measure the memory of `mmovar timeline` on an hour of the demo's clips, joined."""

import argparse
import os
import resource
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from mmovar.demo.videos import FPS
from mmovar.features.store import FOLDER_VARIABLE
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.inference.timeline import TimelineFinder
from mmovar.video import find_videos, iter_frames, write_video


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('demo', nargs='?', type=Path, default=Path('work_dirs/demo'))
    parser.add_argument('--method', default='simva', help="whose checkpoint in the demo's folder")
    flags = parser.parse_args()
    clips, minutes = flags.demo / 'shapes/base', [60, 30, 10, 1]
    finder = TimelineFinder(Scorer(load_model(flags.demo / f'{flags.method}.pth'), 'cpu'), clips)

    def report(seconds: float) -> None:
        if minutes and seconds >= 60 * minutes[-1]:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f'peak resident memory after {minutes.pop()} min: {peak:.0f} MiB')

    with tempfile.TemporaryDirectory() as scratch:
        os.environ[FOLDER_VARIABLE], hour = scratch, Path(scratch, 'hour.mp4')
        frames = [frame for clip in find_videos(clips)[::12] for _, frame in iter_frames(clip)]
        write_video(hour, islice(cycle(frames), 3600 * FPS), FPS)
        start = time.process_time()
        finder.find(hour, progress=report)
    print(f'CPU time: {time.process_time() - start:.0f} s')


if __name__ == '__main__':
    main()
