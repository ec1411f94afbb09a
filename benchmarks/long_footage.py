"""`index` and `timeline` with --fast on twenty minutes of 1080p, 99% still, beside decoding.

    python -m benchmarks.long_footage URFALL [--model MODEL]

The footage is H.264 at 30 frames a second and 4 Mbit/s, with a key frame every two seconds and
sensor noise. Six times, two seconds of a fall play, after which the room is as before. Times are
CPU seconds on one thread, of whole commands with an empty store but for the built encoder.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from time import process_time

import av
import cv2
import numpy as np

from mmovar import Archive
from mmovar.tasks.recordings import read_recordings
from mmovar.video import iter_frames

SIZE, FPS, GROUP, GROUPS = (1920, 1080), 30, 60, 600
WORDS = 'a person falls'
# The group of pictures in which each event starts, and its frame there.
EVENTS = ((50, 1), (149, 15), (248, 30), (347, 45), (446, 59), (545, 0))


def encoded(pictures: Iterable[np.ndarray], path: Path) -> Path:
    noises = np.random.default_rng(0).normal(0, 3, (7, *SIZE[::-1], 3)).round().astype('i2')
    options = {'preset': 'veryfast', 'b': '4M', 'x264-params': f'keyint={GROUP}:scenecut=0'}
    with av.open(path, 'w') as container:
        stream = container.add_stream('libx264', FPS, options, width=SIZE[0], height=SIZE[1])
        for picture, noise in zip(pictures, cycle(noises)):
            noisy = cv2.add(cv2.resize(picture, SIZE), noise, dtype=cv2.CV_8U).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy)))
        container.mux(stream.encode(None))
    return path


def write_footage(urfall: Path, path: Path) -> None:
    """Stretches of four seconds are encoded once, and joined as they are."""
    falls = [each for each in read_recordings(urfall, urfall / 'segments.csv').each if each.events]
    frames = [frame for _, frame in iter_frames(falls[0].source)]
    room, fall = frames[0], frames[round(FPS * falls[0].events[0].start) :][: 2 * FPS]
    still = encoded([room] * 2 * GROUP, path.with_name('still.mp4'))
    special = {
        group: encoded(
            islice([*[room] * first, *fall, *[room] * GROUP], 2 * GROUP),
            path.with_name(f'{group}.mp4'),
        )
        for group, first in EVENTS
    }

    def parts() -> Iterator[tuple[int, Path, int]]:
        group = 0
        while group < GROUPS:
            length = 1 if group + 1 in special or group + 1 == GROUPS else 2
            yield group, special.get(group, still), length
            group += length

    with av.open(path, 'w') as whole, av.open(still) as template:
        stream = whole.add_stream_from_template(template.streams.video[0])
        for group, part, length in parts():
            with av.open(part) as container:
                for packet in islice(container.demux(), length * GROUP):
                    assert packet.pts is not None and packet.dts is not None and packet.time_base
                    shift = round(group * GROUP / FPS / packet.time_base)
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        stream,
                    )
                    whole.mux(packet)


def timed(store: str, *arguments: object) -> tuple[float, str]:
    settings = dict(os.environ, OMP_NUM_THREADS='1', MMOVAR_FEATURES=store)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    out = subprocess.check_output(
        [sys.executable, '-m', 'mmovar', *map(str, arguments)], env=settings, text=True
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, out


def found(spans: Iterable[tuple[float, float]]) -> str:
    starts = [(group * GROUP + first) / FPS for group, first in EVENTS]
    near = np.array(
        [[a < start + 2 and start < b for start in starts] for a, b in spans], bool
    ).reshape(-1, len(starts))
    return (
        f'{near.any(axis=0).sum()} of {len(starts)} events, and {(~near.any(axis=1)).sum()} others'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('urfall', type=Path)
    parser.add_argument('--model', default='siglip')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/long_footage'))
    flags = parser.parse_args()
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    if not (video := flags.work_dir / 'footage.mp4').exists():
        write_footage(flags.urfall, video)
    start = process_time()
    with av.open(video) as container:
        container.streams.video[0].thread_count = 1
        count = sum(1 for _ in container.decode(video=0))
    decoding, fast = process_time() - start, ('--fast', '--model', flags.model)
    print(f'FFmpeg decodes its {count:,} frames in {decoding:.0f} s.', flush=True)
    for command in ('index', 'timeline'):
        with tempfile.TemporaryDirectory() as store:
            timed(store, 'predict', f'{video}#t=0,1', '--labels', WORDS, *fast)
            if command == 'index':
                seconds, _ = timed(store, 'index', video, '--index', f'{store}/index', *fast)
                hits = Archive(f'{store}/index').search(WORDS, top_k=len(EVENTS))
                spans = [(hit.start, hit.end) for hit in hits]
            else:
                seconds, out = timed(store, 'timeline', video, '--labels', WORDS, '--json', *fast)
                spans = [(it['start'], it['end']) for it in json.loads(out)['segments']]
        print(
            f'{command}: {seconds:.0f} s, {seconds / decoding:.2f} of that; {found(spans)}',
            flush=True,
        )


if __name__ == '__main__':
    main()
