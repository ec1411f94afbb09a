"""How busy the commands keep an image encoder, and what they add to decoding.

    python -m benchmarks.keeping_busy busy VIDEO [--copies N] [--rate FRAMES] [--device DEVICE]
    python -m benchmarks.keeping_busy decoding VIDEO

`busy` takes copies of a video through `predict` and `timeline`. With `--rate`, the encoder only
sleeps for as long as one of so many frames a second would take, and is fed as a GPU is. Without, it
is an untrained ViT-B/16. `decoding` takes one long video through an encoder that costs nothing,
beside FFmpeg, on PyTorch's number of threads. All times are wall time, with an empty store.
"""

import argparse
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import torch
from torch import Tensor

from mmovar import Predictor
from mmovar.encoding.along import Tracker
from mmovar.encoding.moments import Moments
from mmovar.encoding.streams import THREADS, quietly
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.tasks.timeline.finding import find_timeline, find_timelines
from mmovar.tasks.timeline.judge import Judge
from mmovar.video.source import Source

LABELS = ('a person falls', 'a person walks')


class Meter:
    """Takes the place of a model's encoder, and notes each batch's frames and seconds."""

    def __init__(self, model: Predictor, rate: float | None) -> None:
        self._encode, self._rate, self.frames, self.seconds = model.batcher.encode, rate, [0], 0.0
        model.batcher.encode = self
        if rate and rate < float('inf'):
            model.lanes, model.batcher.frames = THREADS, 256

    def __call__(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        start = time.perf_counter()
        if self._rate:
            time.sleep(len(clips) / self._rate)
            features = VideoFeatures(torch.ones(len(clips), 1, 512, device=clips.device))
        else:
            features = self._encode(clips, request)
        self.frames.append(len(clips))
        self.seconds += len(clips) / self._rate if self._rate else time.perf_counter() - start
        return features


@contextmanager
def copies_of(video: Path, count: int) -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        yield [shutil.copy(video, f'{folder}/{number}{video.suffix}') for number in range(count)]


def seconds_of(work: Callable[[list[str]], object], video: Path, count: int = 1) -> float:
    with copies_of(video, count) as videos:
        start = time.perf_counter()
        work(videos)
        return time.perf_counter() - start


def busy(model: Predictor, meter: Meter, video: Path, count: int) -> None:
    judge = Judge(model, LABELS)
    works: dict[str, Callable[[list[str]], object]] = dict(
        predict=lambda it: list(model.predict_many(it, LABELS)),
        timeline=lambda it: list(find_timelines(judge, list(map(Source, it)))),
    )
    print(f'{THREADS} threads\n| | Videos a second | Frames a second | Mean batch | Busy (%) |')
    for name, work in works.items():
        seconds_of(work, video, min(count, THREADS))
        meter.frames, meter.seconds = [], 0.0
        seconds, frames = seconds_of(work, video, count), sum(meter.frames)
        print(
            f'| {name} | {count / seconds:.1f} | {frames / seconds:.0f} '
            f'| {frames / len(meter.frames):.0f} | {100 * meter.seconds / seconds:.0f} |'
        )


def decoding(model: Predictor, video: Path) -> None:
    def ffmpeg(videos: list[str]) -> object:
        with av.open(videos[0]) as container:
            stream = container.streams.video[0]
            stream.thread_count, stream.thread_type = torch.get_num_threads(), 'AUTO'
            return sum(1 for _ in container.decode(stream))

    tracker, judge = Tracker(model, Moments(Fraction(1))), Judge(model, LABELS)
    works: dict[str, Callable[[list[str]], object]] = dict(
        FFmpeg=ffmpeg,
        index=lambda it: sum(map(len, tracker.tracks(Source(it[0]), quietly))),
        timeline=lambda it: find_timeline(judge, Source(it[0])),
    )
    find_timeline(judge, Source(f'{video}#t=0,1'))
    list(tracker.tracks(Source(f'{video}#t=0,1'), quietly))
    rounds = [{name: seconds_of(work, video) for name, work in works.items()} for _ in range(3)]
    best = {name: min(each[name] for each in rounds) for name in works}
    print(f'{torch.get_num_threads()} threads\n| | Seconds | Times FFmpeg |')
    for name, seconds in best.items():
        print(f'| {name} | {seconds:.1f} | {seconds / best["FFmpeg"]:.2f} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['busy', 'decoding'])
    parser.add_argument('video', type=Path)
    parser.add_argument('--copies', type=int, default=200)
    parser.add_argument('--rate', type=float)
    parser.add_argument('--device', default='cpu')
    flags = parser.parse_args()
    with TemporaryDirectory() as store:
        os.environ['MMOVAR_FEATURES'] = store
        model = Predictor(clip='random', device=flags.device)
        if flags.what == 'busy':
            busy(model, Meter(model, flags.rate), flags.video, flags.copies)
        else:
            Meter(model, float('inf'))
            decoding(model, flags.video)


if __name__ == '__main__':
    main()
