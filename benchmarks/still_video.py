"""Time `timeline` and `index`, with `--fast` and without, on videos that are mostly still.

    python -m benchmarks.still_video choose|timeline|index FALLS [--model siglip]

Before each of GMDCSA-24's videos stands its first frame, with a sensor's noise, for nine times the
video's length. `choose` needs no model: on subjects 1 and 2, it shows how much that noise and a
small figure change a picture's cells. The others run the falls of subjects 3 and 4. Times are
CPU time, with decoding, and without loading the model.
"""

import argparse
import csv
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.real_timeline import FPS, Footage, found, overlap
from mmovar import Archive, Predictor
from mmovar.encoding.changes import cells_of
from mmovar.models.heads.detector import THRESHOLD
from mmovar.store.cache import FOLDER_VARIABLE
from mmovar.tasks.timeline.finding import Timeline
from mmovar.video import iter_frames, probe, write_video

PADDING = 9
NOISE = 3.0
QUERY, HITS = 'a person falls', 10
MODES = dict(exact=False, fast=True)
FALL = 'falling'
DAILY_LIFE = ('walking', 'standing', 'sitting', 'reading', 'eating', 'exercising', 'sleeping')


def falls(root: Path, people: Sequence[str]) -> Iterator[Footage]:
    rows = list(csv.DictReader((root / 'segments.csv').read_text().splitlines()))
    for path in sorted(path for path in root.glob('*.mp4') if path.name[:2] in people):
        times = np.arange(0, max(time for time, _ in iter_frames(path, 16)), 1 / FPS)
        truth = np.full(len(times), '', object)
        for row in rows:
            if (row['video'], row['label']) == (path.name, FALL):
                truth[(float(row['start']) <= times) & (times < float(row['end']))] = FALL
        yield Footage(path, truth, np.full(len(times), path.name))


def noisy(picture: np.ndarray, count: int, deviation: float) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for _ in range(count):
        noise = deviation * random.standard_normal(picture.shape, np.float32)
        yield (picture + noise).round().clip(0, 255).astype(np.uint8)


def padded(footage: Footage, folder: Path) -> Footage:
    frames, rate = [frame for _, frame in iter_frames(footage.path)], probe(footage.path).fps
    if not (path := folder / footage.path.name).exists():
        write_video(path, chain(noisy(frames[0], PADDING * len(frames), NOISE), frames), rate)
    still = np.full(round(PADDING * len(frames) / rate * FPS), '', object)
    truth = np.concatenate([still, footage.truth])
    return Footage(path, truth, np.full(len(truth), path.name))


def change(first: np.ndarray, second: np.ndarray) -> int:
    return int(cv2.absdiff(cells_of(first), cells_of(second)).max())


def choose(homes: Sequence[Footage], folder: Path) -> None:
    rooms = [next(iter_frames(home.path))[1] for home in homes]
    print('| The largest change of a cell | Least | Median | Most |')

    def row(title: str, changes: Sequence[int]) -> None:
        print(f'| {title} | {min(changes)} | {np.median(changes):.0f} | {max(changes)} |')

    for deviation in (NOISE, 2 * NOISE, 4 * NOISE):
        changes = []
        for room in rooms:
            write_video(folder / 'noise.mp4', noisy(room, 60, deviation), FPS)
            first, *rest = (frame for _, frame in iter_frames(folder / 'noise.mp4', 224))
            changes += [change(first, frame) for frame in rest]
        row(f'Noise of deviation {deviation:g}', changes)
    random = np.random.default_rng(0)
    for height in (8, 12, 16, 24):
        changes = []
        for room in rooms * 20:
            top, left = (random.integers(side - 2 * height) for side in room.shape[:2])
            before, after = room.copy(), room.copy()
            for picture, start in ((before, left), (after, left + height // 2)):
                figure = picture[top : top + height, start : start + height // 2]
                figure[:] = np.where(figure.mean() < 128, figure.mean() + 60, figure.mean() - 60)
            changes.append(change(before, after))
        row(f'A figure {height} pixels tall, 60 levels off its ground, takes a step', changes)


@contextmanager
def clocked(seconds: dict[str, float], mode: str) -> Iterator[None]:
    start = time.process_time()
    yield
    seconds[mode] += time.process_time() - start


def report(command: str, seconds: dict[str, float], findings: dict[str, str]) -> None:
    for mode in MODES:
        ratio = seconds['exact'] / seconds[mode]
        print(f'| {command}, {mode} | {seconds[mode]:.1f} | {ratio:.1f} | {findings[mode]} |')


def time_timeline(model: str, videos: Sequence[Footage], short: Path, folder: Path) -> None:
    finders, seconds = {}, dict.fromkeys(MODES, 0.0)
    runs: dict[str, list[tuple[Footage, Timeline]]] = {mode: [] for mode in MODES}
    for mode, fast in MODES.items():
        predictor = Predictor(model, device='cpu', fast=fast)
        finders[mode] = partial(predictor.timeline, labels=[FALL], background=DAILY_LIFE)
        finders[mode](short)
    for video in videos:
        for mode, finder in finders.items():
            with clocked(seconds, mode):
                runs[mode].append((video, finder(video.path)))
    findings = {}
    for mode, own in runs.items():
        answers = [(video, found(timeline, len(video.truth), THRESHOLD)) for video, timeline in own]
        hits = [v.path.stem for v, answer in answers if answer[v.truth == FALL].any()]
        findings[mode] = f'falls {hits}, IoU {overlap(own, THRESHOLD)}'
    report('timeline', seconds, findings)


def time_index(model: str, videos: Sequence[Footage], short: Path, folder: Path) -> None:
    archives, seconds, findings = {}, dict.fromkeys(MODES, 0.0), {}
    for mode, fast in MODES.items():
        archives[mode] = Archive(folder / f'{mode}-index', model=model, device='cpu', fast=fast)
        archives[mode].update([short])
    for video in videos:
        for mode, archive in archives.items():
            with clocked(seconds, mode):
                archive.update([video.path])
    truths = {video.path.stem: video.truth for video in videos}
    for mode, archive in archives.items():
        named = [(Path(hit.video).stem, hit) for hit in archive.search(QUERY, top_k=HITS + 1)]
        hits = [(name, hit) for name, hit in named if name != short.stem][:HITS]
        right = {
            name for name, hit in hits
            if FALL in truths[name][round(hit.start * FPS) : round(hit.end * FPS)]
        }  # fmt: skip
        findings[mode] = f'falls in the best {len(hits)} hits {sorted(right)}'
    report('index', seconds, findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['choose', 'timeline', 'index'])
    parser.add_argument('falls', type=Path)
    parser.add_argument('--model', default='siglip')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/still_video'))
    flags = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, os.environ[FOLDER_VARIABLE] = Path(name), name  # Nothing is stored yet.
        if flags.what == 'choose':
            choose(list(falls(flags.falls, ('S1', 'S2'))), folder)
            return
        homes = falls(flags.falls, ('S3', 'S4'))
        videos = [padded(home, flags.work_dir) for home in homes if FALL in home.truth]
        short = folder / 'loads_the_model.mp4'
        write_video(short, [np.zeros((240, 320, 3), np.uint8)], FPS)
        print(f'{len(videos)} videos, {sum(len(each.truth) for each in videos) / FPS:.0f} s')
        print('| | Seconds | Times sooner | Found |')
        timed = time_timeline if flags.what == 'timeline' else time_index
        timed(flags.model, videos, short, folder)


if __name__ == '__main__':
    main()
