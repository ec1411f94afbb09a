"""What `mmovar adapt` gains, with a few labels or with none.

    python -m benchmarks.adaptation {shots,unlabelled} jhmdb ROOT [--model siglip] [--amp | --fast]
    python -m benchmarks.adaptation {shots,unlabelled} ucf101 FRAMES [--lists DIR] [--shots 2 16]

J-HMDB's ROOT holds train/ and test/ class folders, and groups.csv with each clip's source video;
seeds draw its shots. UCF-101 has the papers' few-shot lists, with one frame for each video, and is
tested on its first split. Without labels, the fit gets all the videos of those shots.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from benchmarks.features import stored_features
from benchmarks.ucf101_frames import group_of, prepare
from mmovar import Predictor, adapt
from mmovar.catalog import VideoList
from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.encoding.runtimes.precisions import Runtime
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.parts import build_part
from mmovar.tasks import intervals
from mmovar.tasks.adapt.heads import Fit
from mmovar.tasks.adapt.measures import class_aucs
from mmovar.tasks.adapt.self_training import self_train
from mmovar.tasks.labelled import Labelled

SEEDS, SKEWED_DRAWS = 3, 10
PENALTIES, WEIGHTS = (1, 10, 100, 1000), (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
Videos = dict[str, int]
"""Each file's class."""


class Data(NamedTuple):
    """``draws`` has for each number of shots one training list or several."""

    classes: tuple[str, ...]
    draws: dict[int, list[Videos]]
    test: Videos
    groups: Callable[[Sequence[str]], list[str]]


def jhmdb(flags: argparse.Namespace) -> Data:
    train, test = (find_labelled_videos(flags.root / side) for side in ('train', 'test'))

    def draw(shots: int, seed: int) -> Videos:
        random, labels = np.random.default_rng(seed), np.array(train.labels)
        rows = (random.permutation(np.flatnonzero(labels == it))[:shots] for it in set(labels))
        return {train.files[row]: train.labels[row] for some in rows for row in some}

    return Data(
        train.classes,
        {n: [draw(n, seed) for seed in range(SEEDS if n < 16 else 1)] for n in flags.shots},
        dict(zip(test.files, test.labels, strict=True)),
        lambda files: video_groups(files, flags.root, None, flags.root / 'groups.csv'),
    )


def ucf101(flags: argparse.Namespace) -> Data:
    prepare(flags.root, flags.lists, root := flags.work_dir.resolve() / 'data/ucf101')

    def read(name: str) -> Videos:
        listed = read_prepared('ucf101', root, name)[0]
        return {
            str(root / it): label for it, label in zip(listed.files, listed.labels, strict=True)
        }

    return Data(
        read_prepared('ucf101', root, 'split1')[0].classes,
        {shots: [read(f'few_shot_{shots}')] for shots in flags.shots},
        {it: n for it, n in read('split1').items() if int(Path(it).stem[-2:]) <= flags.clips},
        lambda files: list(map(group_of, files)),
    )


class Bfloat16(Runtime):
    def encode(self, inputs: Tensor, request: FeatureRequest) -> VideoFeatures:
        with torch.autocast('cpu'):
            return VideoFeatures(super().encode(inputs, request).frames.float())


class Experiment:
    def __init__(self, data: Data, predictor: Predictor) -> None:
        self.data, self.predictor = data, predictor
        self.features, self.text = (
            stored_features(predictor, data.test),
            predictor.embed(data.classes),
        )
        self.truth, self.groups = torch.tensor([*data.test.values()]), data.groups([*data.test])
        self.zero_shot = predictor.recognizer.head(self.features, self.text)

    def hits(self, logits: Tensor) -> np.ndarray:
        return (logits.argmax(dim=1) == self.truth).double().numpy()

    def logits(self, fit: Fit) -> Tensor:
        """Score the test videos with the head that a fit would save."""
        size = self.text.embeddings.shape[1]
        head = build_part(fit.checkpoint.description.parts['head'], embed_dim=size)
        head.load_state_dict({it: fit.checkpoint.weights[f'head.{it}'] for it in head.state_dict()})
        return head(self.features, self.text)

    def labelled(self, videos: Videos) -> Labelled:
        listed = VideoList([*videos], tuple(videos.values()), self.data.classes)
        return Labelled(listed, self.data.groups([*videos]), self.data.classes)

    def baselines(self, videos: Videos) -> Iterator[list[Tensor]]:
        """Yield a linear probe's logits at each penalty, and Wang et al.'s GDA at each weight."""
        shown = stored_features(self.predictor, videos).clip
        labels, tested = torch.tensor([*videos.values()]), self.features.clip
        probes = (LogisticRegression(C=it, max_iter=300).fit(shown, labels) for it in PENALTIES)
        yield [torch.from_numpy(probe.decision_function(tested)) for probe in probes]
        members, size = F.one_hot(labels).float(), shown.shape[1]
        means = F.normalize(members, p=1, dim=0).T @ shown
        covariance = (shown - means[labels]).T.cov()
        shrunk = (len(shown) - 1) * covariance + covariance.trace() * torch.eye(size)
        weight = size * means @ shrunk.inverse()
        scores = tested @ weight.T - (weight * means).sum(dim=1) / 2
        yield [self.zero_shot + each * scores for each in WEIGHTS]

    def shots(self) -> None:
        """The baselines get the setting that is best on the test, which only flatters them."""
        print('| Shots | Probe | GDA | adapt | On the better | On zero-shot | AUC | Seconds |')
        for shots, draws in self.data.draws.items():
            start = process_time()
            ours = [self.logits(adapt(self.labelled(it), self.predictor)) for it in draws]
            seconds, hits = (
                (process_time() - start) / len(draws),
                np.mean([*map(self.hits, ours)], 0),
            )
            rivals = [
                max(np.mean([[*map(self.hits, each)] for each in tries], axis=0), key=np.mean)
                for tries in zip(*map(self.baselines, draws), strict=True)
            ]
            others = max(rivals, key=np.mean), self.hits(self.zero_shot)
            print_row(
                shots,
                *(intervals.accuracy(each, self.groups) for each in (*rivals, hits)),
                *(intervals.gain(each, hits, self.groups) for each in others),
                f'{np.mean([self.auc(each) for each in ours]):.1f}',
                f'{seconds:.0f}',
            )

    def auc(self, logits: Tensor) -> float:
        return 100 * float(class_aucs(logits, self.truth).mean())

    def unlabelled(self) -> None:
        lists = [draws[0] for draws in self.data.draws.values()]
        footage = {file: label for videos in lists for file, label in videos.items()}
        start = process_time()
        fit = adapt([*footage], self.predictor, unlabelled=True, labels=self.data.classes)
        print(f'{fit.windows} videos, balance {fit.balance:.2f}, {process_time() - start:.0f} s')
        before, logits = self.hits(self.zero_shot), self.logits(fit)
        print('| Footage | Top-1 | Gain | AUC |')
        tries = {'All': (before, logits)}
        few = self.labelled(lists[0])
        alone = self.hits(self.logits(adapt(few, self.predictor)))
        both = adapt([*footage], self.predictor, unlabelled=True, labelled=few)
        tries[f'With {len(lists[0])} labels, on those alone'] = alone, self.logits(both)
        for name, (other, logits) in tries.items():
            hits, auc = self.hits(logits), f'{self.auc(logits):.1f}'
            gain = intervals.gain(other, hits, self.groups)
            print_row(name, intervals.accuracy(hits, self.groups), gain, auc)
        self.skewed(footage)

    def skewed(self, footage: Videos) -> None:
        """Fit on skewed draws, and test with the classes weighted alike, and as they are."""
        features, labels = stored_features(self.predictor, footage), np.array([*footage.values()])
        logits, before = (
            self.predictor.recognizer.head(features, self.text),
            self.hits(self.zero_shot),
        )
        print('| Footage | Mean gain | Worst | Mean on all classes | Highest balance |')
        for name, skew in SKEWS.items():
            draws = []
            for seed in range(SKEWED_DRAWS):
                rows, shares = skew(labels, np.random.default_rng(seed))
                lesson = self_train(features.clip[rows], logits[rows], self.text.embeddings)
                after = self.zero_shot + F.linear(self.features.clip, lesson.weight, lesson.bias)
                change = 100 * (self.hits(after) - before)
                weights = (shares / np.bincount(self.truth))[self.truth]
                draws.append((np.average(change, weights=weights), change.mean(), lesson.balance))
            alike, on_all, balances = np.array(draws).T
            gains = (f'{it:.1f}' for it in (alike.mean(), alike.min(), on_all.mean()))
            print_row(name, *gains, f'{balances.max():.2f}')


Skewed = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and each class's weight in the test."""


def some_classes(share: float, labels: np.ndarray, random: np.random.Generator) -> Skewed:
    is_present = random.permutation(count := labels.max() + 1) < round(share * count)
    return np.flatnonzero(is_present[labels]), is_present


def one_prevails(labels: np.ndarray, random: np.random.Generator) -> Skewed:
    """A class has few videos, so they are repeated, until their number alone would allow a fit."""
    common = random.integers(count := labels.max() + 1)
    own, rest = np.flatnonzero(labels == common), np.flatnonzero(labels != common)
    rows = np.append(random.choice(own, 9 * count), random.permutation(rest)[:count])
    return rows, np.where(np.arange(count) == common, 9 * (count - 1), 1)


SKEWS: dict[str, Callable[[np.ndarray, np.random.Generator], Skewed]] = {
    'Half of the classes': partial(some_classes, 0.5),
    'A fifth of the classes': partial(some_classes, 0.2),
    'Nine tenths in one class': one_prevails,
}


def print_row(*cells: object) -> None:
    print(f'| {" | ".join(map(str, cells))} |', flush=True)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['shots', 'unlabelled'])
    parser.add_argument('data', choices=['jhmdb', 'ucf101'])
    parser.add_argument('root', type=Path)
    parser.add_argument('--model', default='clip')
    parser.add_argument('--prompt')
    parser.add_argument('--shots', type=int, nargs='+', default=[2, 4, 8, 16])
    parser.add_argument('--clips', type=int, default=99, help="test on a UCF-101 group's first few")
    parser.add_argument('--lists', type=Path, help='as for `mmovar prepare`')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/ucf101_frames'))
    parser.add_argument('--amp', action='store_true', help='bfloat16, for a CPU that has it')
    parser.add_argument('--fast', action='store_true')
    flags = parser.parse_args()
    view: dict[str, Any] = dict(frames=1, crop=True) if flags.data == 'ucf101' else {}
    predictor = Predictor(flags.model, prompt=flags.prompt, fast=flags.fast, device='cpu', **view)
    if flags.amp:
        predictor.runtime = Bfloat16(predictor.recognizer)
    experiment = Experiment(dict(jhmdb=jhmdb, ucf101=ucf101)[flags.data](flags), predictor)
    zero_shot, groups = experiment.zero_shot, experiment.groups
    top1 = intervals.accuracy(experiment.hits(zero_shot), groups)
    print(f'{len(groups)} test videos. Zero-shot: {top1}, AUC {experiment.auc(zero_shot):.1f}')
    getattr(experiment, flags.what)()


if __name__ == '__main__':
    main()
