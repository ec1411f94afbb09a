"""Zero-shot accuracy on real clips, and the choices of defaults that were made on training clips.

    python benchmarks/zero_shot.py WHAT DATA --model MODEL --frames N [--groups FILE]

WHAT is `test` for names, templates and descriptions, `views` for cropping against squashing with
several prompts, or `neutral` for the neutral labels of the independent score.
Without --classes, the descriptions are HMDB-51's, whose classes include J-HMDB's.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from mmengine.registry import DefaultScope
from sklearn.metrics import roc_auc_score

from mmovar.adaptation.evaluation import Scores, Wording, evaluate, score_videos
from mmovar.adaptation.evaluation_results import Wanted
from mmovar.catalog import VideoList, build_vocabulary
from mmovar.cli import data_options, inference_options
from mmovar.cli.terminal import progress
from mmovar.evaluation.intervals import Estimate, bootstrap
from mmovar.inference.clips import ClipReader
from mmovar.inference.frames import combine
from mmovar.inference.loading import LoadedModel
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import stored_features
from mmovar.models import VideoFeatures

TESTED_PROMPTS = ('name', 'photo', 'a video of {name}.', 'a photo of a person {name}.')
CANDIDATE_PROMPTS = (
    *TESTED_PROMPTS,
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


def wordings(videos: VideoList, benchmark: str | None, prompts: Sequence[str]) -> list[Wording]:
    sentences = build_vocabulary(benchmark or 'hmdb51', dict(templates=['{description}']))
    descriptions = dict(zip(sentences.names, sentences.prompts, strict=True))
    return [
        *(Wording(prompt, videos.classes, prompt=prompt) for prompt in prompts),
        Wording('described', videos.classes, descriptions, 'described'),
    ]


def scored(name: str, scorer: Scorer, videos: VideoList, tried: list[Wording]) -> list[Scores]:
    with progress(name, len(videos.files)) as show:
        return score_videos(name, scorer, videos.files, tried, show)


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


def compare(results: list[Scores], videos: VideoList, groups: list[str]) -> None:
    evaluation = evaluate(videos, groups, results, Wanted(), independent=True)
    assert not evaluation.unreadable, evaluation.unreadable
    labels = evaluation.labels
    print(f'{len(labels)} clips in {evaluation.groups} groups, {len(videos.classes)} classes')
    print('| Model | Prompt | Top-1 | Gain | Independent AUC | Pooled | Probability AUC |')
    for trial, scores in zip(evaluation.trials, results, strict=True):
        print(
            f'| {trial.model} | {trial.wording} | {trial.top1} | {trial.gain or ""} '
            f'| {mean_auc(trial.scores, labels, groups)} '
            f'| {100 * pooled_auc(trial.scores, labels):.1f} '
            f'| {100 * mean_auc(scores.probabilities, labels, groups).value:.1f} |'
        )


def both_views(model: LoadedModel) -> dict[str, Scorer]:
    load, _, *rest = model.description.test_pipeline
    size = load['short_side']
    steps = dict(
        crop=dict(type='CenterCrop', crop_size=size),
        squash=dict(type='Resize', scale=(size, size), keep_ratio=False),
    )
    with DefaultScope.overwrite_default_scope('mmaction'):
        readers = {name: ClipReader([load, step, *rest]) for name, step in steps.items()}
    return {name: Scorer(replace(model, clips=clips)) for name, clips in readers.items()}


def compare_neutrals(scorer: Scorer, videos: VideoList, groups: list[str]) -> None:
    each = [f for f in stored_features(scorer, videos.files) if isinstance(f, VideoFeatures)]
    features, labels = combine(each, lambda *parts: torch.cat(parts)), np.array(videos.labels)
    _, text = scorer.embed(videos.classes)
    contest = replace(text, logit_bias=None)
    candidates = {'the cosine alone': (features.clip @ text.embeddings.T).numpy()} | {
        name: scorer.independent(features, contest, len(labels), neutral).numpy()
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
    parser.add_argument('what', choices=['test', 'views', 'neutral'])
    data_options.add_data(parser)
    inference_options.add_model(parser, runs=False)
    flags = parser.parse_args()
    videos, groups = data_options.data_of(flags, empty_classes=True)
    model = inference_options.model_of(flags)
    if flags.what == 'neutral':
        compare_neutrals(Scorer(model), videos, groups)
        return
    is_test = flags.what == 'test'
    tried = wordings(videos, flags.classes, TESTED_PROMPTS if is_test else CANDIDATE_PROMPTS)
    scorers = {flags.model or 'clip': Scorer(model)} if is_test else both_views(model)
    results = [each for name in scorers for each in scored(name, scorers[name], videos, tried)]
    compare(results, videos, groups)


if __name__ == '__main__':
    main()
