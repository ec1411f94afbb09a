"""Time and peak memory at the usual size of a job, and at ten times that."""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from mmovar.datasets import OpenVocabDataset
from mmovar.datasets.transforms import LoadClip
from mmovar.training.engine import SeededSampler, StepBatchSampler
from mmovar.video import write_video

FPS = 30


def write_list(folder: Path, factor: int) -> None:
    classes = 400 * factor
    (folder / 'classes.txt').write_text('\n'.join(f'action {n}' for n in range(classes)))
    with (folder / 'list.txt').open('w') as file:
        file.writelines(f'{n:011}.mp4 {n % classes}\n' for n in range(240_000 * factor))
    (folder / f'{0:011}.mp4').touch()


def read_list(folder: Path) -> None:
    dataset = OpenVocabDataset(folder, folder / 'list.txt', folder / 'classes.txt', 'photo')
    for _ in StepBatchSampler(SeededSampler(dataset, 0), batch_size=4, total_batch=64):
        pass


def write_hours(folder: Path, hours: int) -> None:
    """Encode ten seconds, and repeat their packets."""
    frames = np.random.default_rng(0).integers(256, size=(5, 3, 4, 3), dtype=np.uint8)
    pictures = islice(cycle(frames.repeat(16, 1).repeat(16, 2)), 10 * FPS)
    write_video(folder / 'short.mp4', pictures, FPS)
    with av.open(folder / 'short.mp4') as short, av.open(folder / 'long.mp4', 'w') as long:
        source = short.streams.video[0]
        stream, period = long.add_stream_from_template(source), source.duration or 0
        packets = [packet for packet in short.demux(source) if packet.size]
        for turn in range(360 * hours):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts = (packet.pts or 0) + turn * period
                copy.dts = (packet.dts or 0) + turn * period
                copy.stream, copy.time_base = stream, packet.time_base
                copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
                long.mux(copy)


def sample_clip(folder: Path) -> None:
    LoadClip(short_side=None, test_mode=True)(dict(filename=str(folder / 'long.mp4')))


def measure(job: Callable[[Path], None], folder: Path) -> tuple[float, float]:
    """Return CPU seconds, and the MiB by which the process's peak rose."""
    start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    job(folder)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - start, grown / 1024


def main() -> None:
    for title, write, job in [
        ('Read and shuffle 240,000 lines with 400 labels', write_list, read_list),
        ('Sample 16 frames from an hour of video', write_hours, sample_clip),
    ]:
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
                write(Path(scratch), factor)
                seconds, memory = pool.submit(measure, job, Path(scratch)).result()
            print(f'{title}, ×{factor}: {seconds:.1f} s, {memory:.0f} MiB', flush=True)


if __name__ == '__main__':
    main()
