"""Play four 720p cameras through `mmovar watch --fast` on two threads, and time its alerts.

    python -m benchmarks.cameras URFALL [--model MODEL] [--together]

Each camera is a minute of H.264 at 25 frames a second and 2 Mbit/s, with sensor noise. It is still,
but for six seconds in which one of UR Fall's falls plays. With --together they all play at once.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from time import monotonic

import av
import cv2
import numpy as np

from benchmarks.zoom import HEIGHT, NOISE, WIDTH
from mmovar.tasks.recordings import Recording, read_recordings
from mmovar.video import iter_frames

CAMERAS, SECONDS, MOVING, FPS = 4, 60, 6, 25


def write_camera(path: Path, fall: Recording, start: float) -> None:
    """The recording is held at its first frame until ``start``, and afterwards at its last."""
    times, frames = zip(*iter_frames(fall.source), strict=True)
    noises = np.random.default_rng(0).normal(0, NOISE, (7, HEIGHT, WIDTH, 3)).round().astype('i2')
    with av.open(path, 'w') as container:
        options = dict(preset='ultrafast', g=str(2 * FPS), b='2M')
        stream = container.add_stream('libx264', FPS, options, width=WIDTH, height=HEIGHT)
        for number in range(SECONDS * FPS):
            shown = int(np.searchsorted(times[1:], min(number / FPS - start, MOVING), 'right'))
            picture = cv2.resize(frames[shown], (WIDTH, HEIGHT))
            noisy = cv2.add(picture, noises[number % len(noises)], dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy.astype(np.uint8))))
        container.mux(stream.encode(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('urfall', type=Path)
    parser.add_argument('--model', default='clip')
    parser.add_argument('--together', action='store_true')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/cameras'))
    flags = parser.parse_args()
    recordings = read_recordings(flags.urfall, flags.urfall / 'segments.csv').each
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    falls = {}
    for number, fall in enumerate([each for each in recordings if each.events][:CAMERAS]):
        start = 10 + 12 * number * (not flags.together)
        if not (path := flags.work_dir / f'{number}_at_{start}.mp4').exists():
            write_camera(path, fall, start)
        falls[str(path)] = start + fall.events[0].start
    command = [sys.executable, '-m', 'mmovar', 'watch', *falls, '--fast', '--model', flags.model]
    command += ['--labels', 'a person falls']
    threads = dict(os.environ, OMP_NUM_THREADS='2')
    began, dropped = {}, 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=threads) as process:
        for alert in map(json.loads, process.stdout or ()):
            source, clock = alert['source'], datetime.fromisoformat(alert['clock']).timestamp()
            dropped += alert.get('frames', 0)
            if alert['event'] == 'connected':
                began[source], first = clock - alert['time'], monotonic()
            elif alert['event'] == 'start':
                told = clock - began[source]
                print(
                    f'{source}: told {told - falls[source]:.1f} s after the fall began, and '
                    f"{told - alert['time']:.1f} s after the event's first frame"
                )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f'{dropped} frames dropped; {monotonic() - first:.0f} s for {SECONDS} s of video; '
        f'{used.ru_utime + used.ru_stime:.0f} s of CPU in all; {used.ru_maxrss / 2**20:.1f} GiB'
    )


if __name__ == '__main__':
    main()
