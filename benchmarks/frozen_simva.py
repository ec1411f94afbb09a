"""SimVA and simva_residual on frozen features, base to novel on J-HMDB, with the halves both ways.

    python -m benchmarks.frozen_simva validate|test|direction JHMDB --model siglip

`validate` sees the training clips alone: each third of the base classes' source videos is held out
in turn, and the other half of the classes is never trained on. `test` trains on all the base clips
with three seeds. `direction` trains on all classes, and asks of the test clips of sit and stand,
and of their reversals, which of the two they show. Clips have 4 frames and a 7×7 grid, and classes
have our descriptions.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config, DictAction
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.features import stored_features
from benchmarks.harmonic_mean import gain_in_harmonic_mean
from mmovar import Predictor
from mmovar.catalog import Vocabulary, build_vocabulary
from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.config.loading import load_config
from mmovar.encoding.track import each_part
from mmovar.models import Batch, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.parts import build_part
from mmovar.tasks.intervals import accuracy, gain

BATCH, STEPS, RUNS = 8, 176, 3


@dataclass
class Clips:
    features: VideoFeatures
    labels: np.ndarray
    groups: np.ndarray
    text: TextFeatures

    def __getitem__(self, rows: np.ndarray) -> VideoFeatures:
        return each_part(self.features, lambda part: part[rows])

    def half(self, parity: int) -> tuple[np.ndarray, TextFeatures]:
        """Return its clips and its classes. A clip's class is then its label halved."""
        words = replace(self.text, embeddings=self.text.embeddings[parity::2])
        return np.flatnonzero(self.labels % 2 == parity), words


def read(predictor: Predictor, root: Path, side: str, patches: str) -> Clips:
    backbone = predictor.recognizer.backbone
    backbone.patches, backbone.grid = patches, 7
    videos = find_labelled_videos(root / side)
    # These are what a neck would ask for.
    predictor.recognizer.head.request = FeatureRequest(patches=True)
    sentences = build_vocabulary('hmdb51', dict(templates=['{description}']))
    descriptions = dict(zip(sentences.names, sentences.prompts, strict=True))
    text = predictor.embed(videos.classes, descriptions, 'described')
    return Clips(
        stored_features(predictor, videos.files),
        np.array(videos.labels),
        np.array(video_groups(videos.files, root, groups=root / 'groups.csv')),
        TextFeatures(
            text.embeddings.clone(), text.logit_scale.detach().clone(), names=videos.classes
        ),
    )


def fit(config: Config, clips: Clips, rows: np.ndarray, text: TextFeatures, seed: int) -> tuple:
    """Train on those clips, whose classes are the ``text``'s, and return the neck and the head."""
    torch.manual_seed(seed)
    classes, width = text.embeddings.shape
    offered = dict(embed_dim=width, patches=config.model.backbone.patches)
    neck = build_part(dict(config.model.neck, recompute=False), **offered)
    head = build_part(config.model.head)
    settings = config.optim_wrapper
    optimizer = torch.optim.AdamW(neck.parameters(), settings.paramwise_cfg.new_lr, (0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(8 * (step + 1) / STEPS, (1 + np.cos(np.pi * step / STEPS)) / 2)
    )
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(rows) for _ in range(STEPS)])
    vocabulary, present = Vocabulary(tuple(map(str, range(classes)))), np.unique(clips.labels[rows])
    for step, chosen in enumerate(order[: STEPS * BATCH].reshape(STEPS, BATCH)):
        targets = torch.eye(classes)[np.searchsorted(present, clips.labels[chosen])]
        batch, video = Batch(torch.empty(0), targets, vocabulary, [0] * BATCH, step), clips[chosen]
        losses = head.loss(video, text, neck(video, text, batch), batch)
        optimizer.zero_grad()
        losses[f'loss_{head.trained_reading}'].backward()
        torch.nn.utils.clip_grad_norm_(neck.parameters(), settings.clip_grad.max_norm)
        optimizer.step()
        schedule.step()
    return neck.eval(), head


def runs(training: Clips, tested: Clips, base: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the base clips to train on, and those to test on."""
    rows = training.half(base)[0]
    if tested is not training:
        yield from [(rows, tested.half(base)[0])] * RUNS
        return
    folds = StratifiedGroupKFold(RUNS).split(rows, training.labels[rows], training.groups[rows])
    yield from ((rows[kept], rows[held_out]) for kept, held_out in folds)


def measure(config: Config, training: Clips, tested: Clips, count: int) -> dict[str, np.ndarray]:
    """Return how often each reading is right about each clip, as base and as novel, ``[2, N]``.

    It is NaN for a clip that none of the ``count`` runs held out.
    """
    shape = RUNS, 2, len(tested.labels)
    hits: dict[str, np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
    for base in (0, 1):
        for seed, (rows, held_out) in enumerate(islice(runs(training, tested, base), count)):
            words = training.half(base)[1]
            neck, head = fit(config, training, rows, words, seed)
            for role, (clips, text) in enumerate([(held_out, words), tested.half(1 - base)]):
                with torch.no_grad():
                    readings = head.readings(tested[clips], text, neck(tested[clips], text))
                for name, logits in readings.items():
                    hits[name][seed, role, clips] = (
                        logits.argmax(dim=1).numpy() == tested.labels[clips] // 2
                    )
    return {
        name: np.ma.masked_invalid(each).mean(axis=0).filled(np.nan) for name, each in hits.items()
    }


def report(hits: dict[str, np.ndarray], groups: np.ndarray) -> None:
    """With frozen encoders, the global reading is the model with no training."""
    count, before = len(groups), hits['global']
    seen = ~np.isnan(before)
    roles, clips = np.nonzero(seen)
    print(f'{seen[0].sum()} base and {count} novel clips, {len(set(groups))} sources')
    print('| Reading | Base | Novel | Gain in harmonic mean | Gain on novel |')
    for name, after in hits.items():
        cells = [
            *(accuracy(correct[on], groups[on]) for correct, on in zip(after, seen, strict=True)),
            gain_in_harmonic_mean(before[seen], after[seen], roles == 0, groups[clips]),
            gain(before[1], after[1], groups),
        ]
        print(f'| {name} | {" | ".join(map(str, cells))} |', flush=True)


@torch.no_grad()
def says_sit(neck: Any, head: Any, video: VideoFeatures, text: TextFeatures) -> np.ndarray:
    """Return the lead of the first of two classes, forwards and reversed: ``[2, N]``."""
    ways = video, each_part(video, lambda part: part.flip(1))
    logits = torch.stack([head(each, text, neck(each, text)) for each in ways])
    return (logits[..., 0] - logits[..., 1]).numpy()


def direction(config: Config, training: Clips, tested: Clips, count: int) -> None:
    pair = [tested.text.names.index(name) for name in ('sit', 'stand')]
    clips = np.flatnonzero(np.isin(tested.labels, pair))
    words = replace(tested.text, embeddings=tested.text.embeddings[pair])
    sign, groups = np.where(tested.labels[clips] == pair[0], 1, -1), tested.groups[clips]
    rows, leads = np.arange(len(training.labels)), []
    for seed in range(count):
        neck, head = fit(config, training, rows, training.text, seed)
        leads.append(sign * says_sit(neck, head, tested[clips], words))
    head.predict_with = 'global'
    untrained = [sign * says_sit(neck, head, tested[clips], words)]
    print(f'{len(clips)} clips, {len(set(groups))} sources')
    print('| | Right | Reversed, it is the other | Leads by more forwards than reversed |')
    for name, each in dict(Untrained=untrained, Trained=leads).items():
        forwards, backwards = np.swapaxes(each, 0, 1)
        # A model that is blind to order has ties, which count as half.
        order = (np.sign((forwards - backwards).round(3)) + 1) / 2
        cells = [accuracy(it.mean(axis=0), groups) for it in (forwards > 0, backwards < 0, order)]
        print(f'| {name} | {" | ".join(map(str, cells))} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['validate', 'test', 'direction'])
    parser.add_argument('root', type=Path, help="J-HMDB's train/, test/ and groups.csv")
    parser.add_argument('--model', default='siglip')
    parser.add_argument('--recipe', default='simva_residual/custom')
    parser.add_argument('--runs', type=int, default=RUNS, choices=range(1, RUNS + 1))
    parser.add_argument('--cfg-options', nargs='+', action=DictAction)
    flags = parser.parse_args()
    config = load_config(flags.recipe, flags.cfg_options)
    predictor = Predictor(flags.model, frames=4, device='cpu')
    patches = config.model.backbone.patches
    training = read(predictor, flags.root, 'train', patches)
    tested = training if flags.what == 'validate' else read(predictor, flags.root, 'test', patches)
    if flags.what == 'direction':
        direction(config, training, tested, flags.runs)
    else:
        report(measure(config, training, tested, flags.runs), tested.groups)


if __name__ == '__main__':
    main()
