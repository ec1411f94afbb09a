"""Measure `mmovar timeline` on J-HMDB's clips joined end to end, and on videos of falls.

    python -m benchmarks.real_timeline choose|test JHMDB FALLS [--model MODEL] [--frames N]

`choose` tries thresholds on the training clips, and on the falls of S1 and S2. `test` runs the
defaults on the rest. FALLS has GMDCSA-24's videos, and their intervals in segments.csv.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmovar import Predictor
from mmovar.catalog.lists.groups import video_groups
from mmovar.models.heads.detector import THRESHOLD
from mmovar.tasks.intervals import Estimate, bootstrap
from mmovar.tasks.timeline.finding import Timeline
from mmovar.video import count_frames, iter_frames, write_video

FPS = 30
FALL = 'falling'
DAILY_LIFE = ('walking', 'standing', 'sitting', 'reading', 'eating', 'exercising', 'sleeping')


@dataclass(frozen=True)
class Footage:
    """A video with each frame's true label, or '', and the group that the frame belongs to."""

    path: Path
    truth: np.ndarray
    groups: np.ndarray


def joined(root: Path, side: str, work_dir: Path) -> Footage:
    clips = sorted(root.glob(f'{side}/*/*'))
    clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    if not (path := work_dir / f'{side}.mp4').exists():
        frames = (frame for clip in clips for _, frame in iter_frames(clip))
        write_video(path, (cv2.resize(frame, (320, 240)) for frame in frames), FPS)
    lengths = [count_frames(clip) for clip in clips]
    groups = video_groups(list(map(str, clips)), root, groups=root / 'groups.csv')
    labels = [clip.parent.name for clip in clips]
    return Footage(path, np.repeat(labels, lengths), np.repeat(groups, lengths))


def falls(root: Path, people: Sequence[str]) -> Iterator[Footage]:
    rows = list(csv.DictReader((root / 'segments.csv').read_text().splitlines()))
    for path in sorted(path for path in root.glob('*.mp4') if path.name[:2] in people):
        times = np.arange(0, max(time for time, _ in iter_frames(path, 16)), 1 / FPS)
        truth = np.full(len(times), '', object)
        for row in rows:
            if (row['video'], row['label']) == (path.name, FALL):
                truth[(float(row['start']) <= times) & (times < float(row['end']))] = FALL
        yield Footage(path, truth, np.full(len(times), path.name))


def found(timeline: Timeline, frames: int, threshold: float) -> np.ndarray:
    """Return whether each label is found at each frame, ``[frames, labels]``."""
    above = np.stack(list(timeline.scores.values()), axis=1) > threshold
    moments = ((np.arange(frames) + 0.5) / FPS / timeline.period).astype(int)
    return above[np.minimum(moments, len(above) - 1)]


def overlap(runs: Sequence[tuple[Footage, Timeline]], threshold: float) -> Estimate:
    """Estimate the labels' time that is both true and found, over the time that is either."""
    right, either, groups = [], [], []
    for footage, timeline in runs:
        truth = footage.truth[:, None] == np.array(list(timeline.scores))
        answer = found(timeline, len(truth), threshold)
        right.append((truth & answer).sum(axis=1))
        either.append((truth | answer).sum(axis=1))
        groups.append(footage.groups)
    _, members = np.unique(np.concatenate(groups), return_inverse=True)
    top, bottom = (np.bincount(members, np.concatenate(each)) for each in (right, either))
    return bootstrap(lambda weights: weights @ top / max(weights @ bottom, 1), len(top), None)


def events(runs: Sequence[tuple[Footage, Timeline]], threshold: float) -> str:
    hits, alarms = [], []
    for footage, timeline in runs:
        answer, truth = found(timeline, len(footage.truth), threshold), footage.truth == FALL
        if truth.any():
            hits.append(answer[truth].any())
        else:
            alarms.append(answer.any())
    return f'{sum(hits)} of {len(hits)} found, alarms in {sum(alarms)} of {len(alarms)}'


def report(
    predictor: Predictor, film: Footage, homes: Sequence[Footage], thresholds: Sequence[float]
) -> None:
    def run(labels: Sequence[str], rest: Sequence[str], videos: Sequence[Footage]) -> list:
        return [(it, predictor.timeline(it.path, labels, background=rest)) for it in videos]

    everything = run(sorted(map(str, set(film.truth))), (), [film])
    alone, among = run([FALL], (), homes), run([FALL], DAILY_LIFE, homes)
    for threshold in thresholds:
        cells = [
            threshold,
            overlap(everything, threshold),
            *(f'{overlap(each, threshold)}, {events(each, threshold)}' for each in (alone, among)),
        ]
        print(f'| {" | ".join(map(str, cells))} |', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['choose', 'test'])
    parser.add_argument('jhmdb', type=Path, help="J-HMDB's train/, test/ and groups.csv")
    parser.add_argument('falls', type=Path)
    parser.add_argument('--model', default='clip')
    parser.add_argument('--frames', type=int, help="if not the model's number")
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/real_timeline'))
    flags = parser.parse_args()
    side, people = ('train', ('S1', 'S2')) if flags.what == 'choose' else ('test', ('S3', 'S4'))
    film, homes = joined(flags.jhmdb, side, flags.work_dir), list(falls(flags.falls, people))
    print(f'{len(film.truth) / FPS:.0f} s of J-HMDB, and {len(homes)} home videos')
    print('| Threshold | J-HMDB, IoU | "falling" alone | With daily life as background |')
    thresholds = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9) if flags.what == 'choose' else [THRESHOLD]
    report(Predictor(flags.model, frames=flags.frames, device='cpu'), film, homes, thresholds)


if __name__ == '__main__':
    main()
