"""What `mmovar adapt` gains on J-HMDB's test clips, with bare names.

    python -m benchmarks.adaptation ROOT --model siglip --frames 4

ROOT holds train/ and test/ class folders, and groups.csv with each clip's source video. A seed
draws the training clips of each class, and the folds that they fall into. Base is the classes at
even places in alphabetical order.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from time import process_time

import numpy as np
import torch

from benchmarks.features import stored_features
from mmovar import Predictor
from mmovar.catalog import VideoList
from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.models import VideoFeatures
from mmovar.models.heads import CosineHead
from mmovar.models.parts import build_part
from mmovar.tasks import intervals
from mmovar.tasks.adapt.fitting import Adaptation, adapt
from mmovar.tasks.labelled import Labelled

SEEDS = (0, 1, 2)


class Experiment:
    def __init__(self, root: Path, model: str, frames: int, prompt: str) -> None:
        self.root, self.predictor = (
            root,
            Predictor(model, frames=frames, prompt=prompt, device='cpu'),
        )
        self.train, self.test = (find_labelled_videos(root / side) for side in ('train', 'test'))
        self.frames = stored_features(self.predictor, self.test.files).frames
        assert len(self.frames) == len(self.test.files), 'one readable view for each clip'

    def groups(self, files: Sequence[str]) -> list[str]:
        return video_groups(files, self.root, None, self.root / 'groups.csv')

    def adapt(self, classes: Sequence[int], shots: int, seed: int) -> Adaptation:
        random, labels = np.random.default_rng(seed), np.array(self.train.labels)
        drawn = [random.permutation(np.flatnonzero(labels == each))[:shots] for each in classes]
        files = [self.train.files[row] for rows in drawn for row in rows]
        numbers = tuple(number for number, rows in enumerate(drawn) for _ in rows)
        videos = VideoList(files, numbers, tuple(self.train.classes[each] for each in classes))
        # The folds follow the order of the groups' names.
        groups = self.groups(files)
        renamed = dict(zip(sorted(set(groups)), random.permutation(len(groups)), strict=False))
        start = process_time()
        result = adapt(Labelled(videos, [str(renamed[it]) for it in groups], ()), self.predictor)
        print(
            f'  seed {seed}: {len(files)} clips, {process_time() - start:.1f} s, held out '
            f'{result.before.top1} to {result.after.top1}, {result.settings}'
        )
        return result

    def head_of(self, run: Adaptation) -> CosineHead:
        head = build_part(run.checkpoint.description.parts['head'], embed_dim=self.frames.shape[-1])
        head.load_state_dict({it: run.checkpoint.weights[f'head.{it}'] for it in head.state_dict()})
        return head

    @torch.inference_mode()
    def report(
        self, title: str, runs: list[Adaptation], tested: Sequence[int], offered: Sequence[int]
    ) -> None:
        """Test on the clips of the ``tested`` classes, among the ``offered`` ones."""
        rows = np.flatnonzero(np.isin(self.test.labels, tested))
        truth = np.array(self.test.labels)[rows]
        groups = self.groups([self.test.files[row] for row in rows.tolist()])
        text = self.predictor.embed([self.test.classes[each] for each in offered])
        before, *seeds = (
            np.array(offered)[head(VideoFeatures(self.frames[rows]), text).argmax(dim=1)] == truth
            for head in (CosineHead(), *map(self.head_of, runs))
        )
        after = np.mean(seeds, axis=0)
        print(
            f'| {title} | {len(rows)} | {intervals.accuracy(before, groups)} '
            f'| {intervals.accuracy(after, groups)} | {intervals.gain(before, after, groups)} '
            f'| {", ".join(f"{100 * each.mean():.1f}" for each in seeds)} |',
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('root', type=Path)
    parser.add_argument('--model', default='siglip')
    parser.add_argument('--frames', type=int, default=4)
    parser.add_argument('--prompt', default='name')
    arguments = parser.parse_args()
    experiment = Experiment(arguments.root, arguments.model, arguments.frames, arguments.prompt)
    every = range(len(experiment.train.classes))
    base, novel = every[::2], every[1::2]
    print('| | Test clips | Zero-shot | Adapted | Gain | Each seed |')
    for shots in (16, 2):
        runs = [experiment.adapt(every, shots, seed) for seed in SEEDS]
        experiment.report(f'{shots} clips a class', runs, every, every)
    runs = [experiment.adapt(base, 16, seed) for seed in SEEDS]
    for name, tested in dict(Base=base, Novel=novel).items():
        experiment.report(f'{name} among themselves', runs, tested, tested)
        experiment.report(f'{name} among all classes', runs, tested, every)


if __name__ == '__main__':
    main()
