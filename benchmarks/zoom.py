"""Clips alone, and at a quarter of the width anywhere in a still 1280×720 scene with sensor noise.

    python -m benchmarks.zoom CLIPS SCENES --groups FILE [--model MODEL] [--every N] [--zoom Z ...]

CLIPS is a folder of class folders, and the first frames of the videos in SCENES are the scenes.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from mmovar import Predictor
from mmovar.tasks import intervals
from mmovar.tasks.labelled import read_labelled
from mmovar.video import find_videos, read_frames
from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices

WIDTH, HEIGHT, FRAMES, NOISE = 1280, 720, 4, 3


def scenes_of(folder: str) -> list[np.ndarray]:
    firsts = (read_frames(video, [0])[0] for video in find_videos(folder))
    return [cv2.resize(each, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for each in firsts]


def with_noise(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noise = NOISE * random.standard_normal(picture.shape, np.float32)
    return (picture + noise + 0.5).clip(0, 255).astype(np.uint8)


def pasted(clips: Iterable[str], scenes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield only the frames that a model takes."""
    random = np.random.default_rng(0)
    for clip in clips:
        frames = read_sample(clip, lambda total, _: sample_indices(total, FRAMES)[0], None).frames
        width = WIDTH // 4
        height = round(frames.shape[1] * width / frames.shape[2])
        left, top = random.integers([WIDTH - width + 1, HEIGHT - height + 1])
        wide = np.stack([scenes[int(random.integers(len(scenes)))]] * FRAMES)
        wide[:, top : top + height, left : left + width] = [
            cv2.resize(frame, (width, height)) for frame in frames
        ]
        yield with_noise(wide, random)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('clips')
    parser.add_argument('scenes')
    parser.add_argument('--groups')
    parser.add_argument('--model', default='clip')
    parser.add_argument('--every', type=int, default=1, help='take every Nth clip')
    parser.add_argument('--zoom', nargs='+', default=['motion'])
    flags = parser.parse_args()
    videos, groups, *_ = read_labelled(flags.clips, groups=flags.groups)
    clips, groups, scenes = (
        videos.files[:: flags.every],
        groups[:: flags.every],
        scenes_of(flags.scenes),
    )
    truth = [videos.classes[label] for label in videos.labels[:: flags.every]]
    print(f'{len(clips)} clips in {len(set(groups))} groups')
    print('| Input | Top-1 | Against the clips alone | Frames encoded |')
    rows = {'The clips alone': None, 'In the scene': None} | {f'--zoom {z}': z for z in flags.zoom}
    alone = None
    for name, zoom in rows.items():
        predictor, encoded = Predictor(flags.model, frames=FRAMES, zoom=zoom), list[int]()
        predictor.recognizer.backbone.tower.conv1.register_forward_hook(
            lambda module, inputs, output, encoded=encoded: encoded.append(len(output))
        )
        found = predictor.predict_many(pasted(clips, scenes) if alone else clips, videos.classes)
        right = [
            getattr(each, 'label', None) == label for each, label in zip(found, truth, strict=True)
        ]
        gain = intervals.gain(alone, right, groups) if alone else ''
        print(
            f'| {name} | {intervals.accuracy(right, groups)} | {gain} | {sum(encoded)} |',
            flush=True,
        )
        alone = alone or right


if __name__ == '__main__':
    main()
