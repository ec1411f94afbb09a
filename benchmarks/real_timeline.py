"""Measure `mmovar timeline` on J-HMDB's clips, joined end to end and searched for all its classes.

python -m benchmarks.real_timeline train|test JHMDB [--model MODEL] [--frames N]
"""

import argparse
from collections.abc import Sequence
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


def found(timeline: Timeline, frames: int, threshold: float) -> np.ndarray:
    """Return whether each label is found at each frame, ``[frames, labels]``."""
    times, labels = (np.arange(frames) + 0.5) / FPS, list(timeline.scores)
    answer = np.zeros((frames, len(labels)), bool)
    for event in timeline.at(threshold).segments:
        answer[(event.start <= times) & (times < event.end), labels.index(event.label)] = True
    return answer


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('side', choices=['train', 'test'])
    parser.add_argument('jhmdb', type=Path, help="J-HMDB's train/, test/ and groups.csv")
    parser.add_argument('--model', default='clip')
    parser.add_argument('--frames', type=int, help="if not the model's number")
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/real_timeline'))
    flags = parser.parse_args()
    film = joined(flags.jhmdb, flags.side, flags.work_dir)
    predictor = Predictor(flags.model, frames=flags.frames, device='cpu')
    timeline = predictor.timeline(film.path, sorted(map(str, set(film.truth))))
    print(f'{len(film.truth) / FPS:.0f} s of J-HMDB\n| Threshold | IoU |')
    for threshold in (0.5, 0.7, THRESHOLD, 0.97) if flags.side == 'train' else [THRESHOLD]:
        print(f'| {threshold} | {overlap([(film, timeline)], threshold)} |')


if __name__ == '__main__':
    main()
