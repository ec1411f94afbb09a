"""Zero-shot accuracy on real clips, and the choices of defaults that were made on training clips.

    python -m benchmarks.zero_shot WHAT DATA --model MODEL --frames N [--groups FILE]

WHAT is `test` for names, templates and descriptions, `prompts` for more templates, `views` for ways
to show a model each clip's middle band of 16:9, or `neutral` for the independent score's rivals.
Without --classes, the descriptions are HMDB-51's, whose classes include J-HMDB's.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np
import torch
from mmengine.registry import DefaultScope
from sklearn.metrics import roc_auc_score

from benchmarks.features import stored_features
from mmovar import Predictor, evaluate
from mmovar.catalog import build_vocabulary
from mmovar.cli import model_options
from mmovar.cli.terminal import progress
from mmovar.encoding.preprocessing import Preprocessor
from mmovar.tasks.intervals import Estimate, bootstrap
from mmovar.tasks.labelled import Labelled

SIZE = 224
TESTED_PROMPTS = ('a photo of {name}.', 'a photo of a person {name}.')
CANDIDATE_PROMPTS = (
    *TESTED_PROMPTS,
    'a video of {name}.',
    'this is a photo of {name}.',
    'a video of a person {name}.',
)
CANDIDATE_NEUTRALS = {
    'one word': ('something',),
    'media': ('a photo', 'a video'),
    'general': ('a person', 'something happening', 'a scene'),
    'actions': ('an action', 'an activity', 'a person doing something', 'a sport'),
    'broad': (
        'a photo', 'a video', 'a person', 'people', 'a person doing something', 'an activity',
        'a sport', 'a face', 'an animal', 'an object', 'a room', 'outdoors',
    ),
}  # fmt: skip


def mean_auc(scores: np.ndarray, labels: np.ndarray, groups: Sequence[str]) -> Estimate:
    """Estimate the mean over the classes that have videos, each against the rest."""
    contests = []
    for label in np.unique(labels):
        own = labels == label
        margins = scores[own, label][:, None] - scores[~own, label]
        contests.append((own, (np.sign(margins) + 1) / 2))

    def mean(weights: np.ndarray) -> float:
        drawn = ((weights[own], wins, weights[~own]) for own, wins in contests)
        return np.mean([a @ wins @ b / (a.sum() * b.sum()) for a, wins, b in drawn if a.any()])

    return bootstrap(mean, len(labels), groups)


def pooled_auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """How well one threshold serves all the labels."""
    return roc_auc_score((labels[:, None] == np.arange(scores.shape[1])).ravel(), scores.ravel())


def compare(data: Labelled, predictors: Iterable[Predictor], prompts: Sequence[str]) -> None:
    benchmark = data.labels if isinstance(data.labels, str) else 'hmdb51'
    sentences = build_vocabulary(benchmark, dict(templates=['{description}']))
    described = dict(zip(sentences.names, sentences.prompts, strict=True))
    with progress('Scoring videos', len(data.groups)) as show:
        evaluation = evaluate(
            data,
            predictors,
            prompts=prompts,
            descriptions=[described],
            independent=True,
            progress=show,
        )
    assert not evaluation.unreadable, evaluation.unreadable
    labels = evaluation.labels
    print(f'{len(labels)} clips in {evaluation.groups} groups, {len(evaluation.classes)} classes')
    print('| Model | Prompt | Top-1 | Gain | Independent AUC | Pooled |')
    for trial in evaluation.trials:
        print(
            f'| {trial.model} | {trial.wording} | {trial.top1} | {trial.gain or ""} '
            f'| {mean_auc(trial.scores, labels, data.groups)} '
            f'| {100 * pooled_auc(trial.scores, labels):.1f} |'
        )


def each_view(predictor: Predictor) -> Iterator[Predictor]:
    load, _, *rest = predictor.description.test_pipeline
    whole = dict(type='Resize', scale=(400, 300), keep_ratio=False)
    band = dict(load, short_side=300), whole, dict(type='CenterCrop', crop_size=(400, SIZE))
    steps: dict[str, dict] = {
        'the centre': dict(type='CenterCrop', crop_size=SIZE),
        'squashed': dict(type='Resize', scale=(SIZE, SIZE), keep_ratio=False),
        'with black bars': dict(type='mmovar.Letterbox', crop_size=SIZE),
        'three crops': dict(type='ThreeCrop', crop_size=SIZE),
    }
    for name, step in steps.items():
        other = copy(predictor)
        with DefaultScope.overwrite_default_scope('mmaction'):
            other.name, other.preprocessor = name, Preprocessor([*band, step, *rest])
        yield other


def compare_neutrals(predictor: Predictor, data: Labelled) -> None:
    videos, groups, *_ = data
    clips, labels = stored_features(predictor, videos.files).clip, np.array(videos.labels)

    def logits(names: Sequence[str]) -> torch.Tensor:
        text = predictor.embed(names)
        return text.logit_scale * text.cosines(clips)

    candidates = {'the logit alone': logits(videos.classes).numpy()} | {
        name: (logits(videos.classes) - logits(neutral).logsumexp(1, True)).sigmoid().numpy()
        for name, neutral in CANDIDATE_NEUTRALS.items()
    }
    print('| Neutral labels | AUC | Pooled | Own label at 0.5 or more | Other labels |')
    own = labels[:, None] == np.arange(len(videos.classes))
    for name, scores in candidates.items():
        print(
            f'| {name} | {mean_auc(scores, labels, groups)} '
            f'| {100 * pooled_auc(scores, labels):.1f} '
            f'| {np.mean(scores[own] >= 0.5):.1%} | {np.mean(scores[~own] >= 0.5):.1%} |'
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('what', choices=['test', 'prompts', 'views', 'neutral'])
    model_options.add_data(parser)
    model_options.add_model(parser, runs=False)
    flags = parser.parse_args()
    data = model_options.data_of(flags, empty_classes=True)
    predictor = model_options.predictor_of(flags, prompt='name')
    if flags.what == 'neutral':
        compare_neutrals(predictor, data)
    elif flags.what == 'views':
        compare(data, each_view(predictor), ['a photo of {name}.'])
    else:
        compare(data, [predictor], TESTED_PROMPTS if flags.what == 'test' else CANDIDATE_PROMPTS)


if __name__ == '__main__':
    main()
