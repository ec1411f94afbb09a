"""Try models and wordings on labelled videos. A model encodes a video once, for all wordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mmovar.adaptation.evaluation_results import Evaluation, Mistake, Trial, Wanted, class_results
from mmovar.catalog import VideoList
from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError
from mmovar.evaluation import intervals
from mmovar.inference.fast.stored_clips import features_for_texts
from mmovar.inference.labels import Descriptions
from mmovar.inference.scorer import Scorer
from mmovar.video import VideoError


@dataclass(frozen=True)
class Wording:
    """One way to put the classes into words.

    Attributes:
        name: What results call it.
        labels: The words for each class, in the classes' order.
        prompt: A preset's name or a template, in place of the model's prompts.
    """

    name: str
    labels: ClassSource
    descriptions: Descriptions = None
    prompt: str | None = None


@dataclass(frozen=True)
class Scores:
    """What one model says of N videos under one wording.

    Attributes:
        probabilities: Among all the labels, ``[N, K]``.
        independent: Each label's own score, ``[N, K]``.
        unreadable: The cause for each video, by its position, whose rows mean nothing.
    """

    model: str
    wording: str
    words: tuple[str, ...]
    probabilities: np.ndarray
    independent: np.ndarray
    unreadable: dict[int, str]


def score_videos(
    model: str,
    scorer: Scorer,
    videos: Sequence[str],
    wordings: Sequence[Wording],
    progress: Callable[[float], object] = lambda videos: None,
) -> list[Scores]:
    """Score the videos under each wording, from stored features. ``model`` names the scorer."""
    unreadable: dict[int, str] = {}
    texts, results = [], []
    for wording in wordings:
        words, text = scorer.embed(wording.labels, wording.descriptions, wording.prompt)
        probabilities, independent = np.zeros((2, len(videos), len(words)))
        texts.append(text)
        results.append(Scores(model, wording.name, words, probabilities, independent, unreadable))
    for row, found in enumerate(features_for_texts(scorer, videos, texts)):
        if isinstance(found, VideoError):
            unreadable[row] = found.cause
        else:
            for features, text, scores in zip(found, texts, results, strict=True):
                scores.probabilities[row] = scorer.probabilities(features, text, 1)[0].numpy()
                scores.independent[row] = scorer.independent(features, text, 1)[0].numpy()
        progress(row + 1)
    return results


def evaluate(
    videos: VideoList,
    groups: Sequence[str],
    scored: Sequence[Scores],
    wanted: Wanted,
    independent: bool = False,
) -> Evaluation:
    """Measure each of ``scored`` on the videos that all could read.

    Args:
        groups: Each video's group. The intervals resample these.
        independent: Take AUC and thresholds from the independent scores.
    """
    causes = {row: cause for scores in scored for row, cause in scores.unreadable.items()}
    rows = [row for row in range(len(videos.files)) if row not in causes]
    if not rows:
        raise InputError(f'None of the videos can be read. {videos.files[0]}: {causes[0]}')
    classes, labels = videos.classes, np.array(videos.labels)[rows]
    groups = [groups[row] for row in rows]
    first_correct = scored[0].probabilities[rows].argmax(axis=1) == labels

    def trial(scores: Scores) -> Trial:
        probabilities = scores.probabilities[rows]
        predictions, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        correct = predictions == labels
        ranked = scores.independent[rows] if independent else probabilities
        mistakes = (
            Mistake(
                videos.files[rows[n]], classes[labels[n]], classes[predictions[n]], float(score)
            )
            for n, score in sorted(enumerate(confidence), key=lambda pair: -pair[1])
            if not correct[n]
        )
        return Trial(
            model=scores.model,
            wording=scores.wording,
            top1=intervals.accuracy(correct, groups),
            mean_class_accuracy=intervals.mean_class_accuracy(correct, labels, groups),
            gain=None if scores is scored[0] else intervals.gain(first_correct, correct, groups),
            classes=class_results(classes, scores.words, labels, predictions, ranked, wanted),
            mistakes=tuple(mistakes),
            predictions=predictions,
            scores=ranked,
        )

    return Evaluation(
        classes=classes,
        labels=labels,
        groups=len(set(groups)),
        wanted=wanted,
        independent=independent,
        trials=tuple(map(trial, scored)),
        unreadable={videos.files[row]: causes[row] for row in sorted(causes)},
    )
