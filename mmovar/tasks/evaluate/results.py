"""What an evaluation finds, from the scores of labelled videos."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import PlainSerializer, computed_field
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support, roc_auc_score

from mmovar import __version__
from mmovar.encoding.streams import Progress, quietly
from mmovar.store.atomic import check_outputs
from mmovar.tasks.intervals import Estimate
from mmovar.tasks.results import HIDDEN, Result
from mmovar.video.files import StrPath

_FOLDS = 5


class Wanted(Result):
    """What a class's threshold must reach."""

    measure: Literal['precision', 'recall']
    share: float


class Threshold(Result):
    """Accept the videos that score at least ``score``.

    Its precision and recall are those of thresholds that were chosen without the video's group.
    """

    score: float
    precision: float | None
    recall: float | None


class ClassResult(Result):
    """One class. A figure that the videos leave undefined, or no threshold reaches, is None.

    Attributes:
        precision: Of the videos for which it is the best label. Likewise ``recall``.
        auc: The chance that one of its videos outscores another class's video, for this label.
    """

    name: str
    words: str
    videos: int
    precision: float | None
    recall: float | None
    auc: float | None
    threshold: Threshold | None


class Mistake(Result):
    """A video whose best label, with that probability, is not its own."""

    video: str
    label: str
    predicted: str
    score: float


class Trial(Result):
    """One model with one wording.

    Attributes:
        gain: Its top-1 less the first trial's, on the same videos. The first has none.
        mistakes: The most confident first.
        predictions: Each video's best label, ``[N]``.
        scores: What AUC and thresholds are measured on, ``[N, K]``.
    """

    model: str
    wording: str
    top1: Estimate
    mean_class_accuracy: Estimate
    gain: Estimate | None
    classes: list[ClassResult]
    mistakes: list[Mistake]
    predictions: Annotated[np.ndarray, HIDDEN]
    scores: Annotated[np.ndarray, HIDDEN]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_auc(self) -> float | None:
        known = [result.auc for result in self.classes if result.auc is not None]
        return float(np.mean(known)) if known else None


def _listed(causes: dict[str, str]) -> list[dict[str, str]]:
    return [dict(video=video, error=cause) for video, cause in causes.items()]


class Evaluation(Result):
    """Trials on the same videos.

    Attributes:
        groups: How many groups the intervals resampled.
        independent: AUC and thresholds are those of the independent score.
        fitted_on: How many were left out, since a model was fitted on their group.
        unreadable: The cause for each video that was left out.
        labels: The class of each of the others, ``[N]``.
    """

    format: int = 1
    version: str = __version__
    videos: int
    groups: int
    fitted_on: int
    wanted: Wanted
    independent: bool
    trials: list[Trial]
    unreadable: Annotated[dict[str, str], PlainSerializer(_listed)]
    classes: Annotated[tuple[str, ...], HIDDEN]
    labels: Annotated[np.ndarray, HIDDEN]

    def write_report(
        self, folder: StrPath, title: str = 'videos', progress: Progress = quietly
    ) -> Path:
        """Write a new folder with a page and the mistakes as clips, and return the page."""
        from mmovar.tasks.evaluate.report import write_report

        check_outputs([Path(folder)])
        return write_report(self, title, Path(folder), progress)


def class_results(
    classes: Sequence[str],
    words: Sequence[str],
    labels: np.ndarray,
    predictions: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray,
    wanted: Wanted,
) -> list[ClassResult]:
    """Measure each class against the rest."""
    precision, recall, _, sizes = precision_recall_fscore_support(
        labels, predictions, labels=np.arange(len(classes)), zero_division=np.nan
    )
    results = []
    for label, name in enumerate(classes):
        auc = threshold = None
        if 0 < sizes[label] < len(labels):
            auc = float(roc_auc_score(labels == label, scores[:, label]))
            threshold = held_out_threshold(labels == label, scores[:, label], groups, wanted)
        results.append(
            ClassResult(
                name=name,
                words=words[label],
                videos=int(sizes[label]),
                precision=_defined(precision[label]),
                recall=_defined(recall[label]),
                auc=auc,
                threshold=threshold,
            )
        )
    return results


def _defined(share: float) -> float | None:
    return None if np.isnan(share) else float(share)


def held_out_threshold(
    positive: np.ndarray, scores: np.ndarray, groups: np.ndarray, wanted: Wanted
) -> Threshold | None:
    """Choose a threshold on all the videos, and measure that way of choosing in folds."""
    if (score := find_threshold(positive, scores, wanted)) is None:
        return None
    names, members = np.unique(groups, return_inverse=True)
    own = np.bincount(members, positive) > 0
    if own.sum() < 2:
        return Threshold(score=score, precision=None, recall=None)
    # The class's own groups are dealt first, so that every fold leaves some to choose on.
    folds = (np.argsort(np.argsort(~own, kind='stable')) % min(_FOLDS, len(names)))[members]
    accepted = np.zeros_like(positive)
    for held in (folds == fold for fold in np.unique(folds)):
        least = find_threshold(positive[~held], scores[~held], wanted)
        accepted[held] = scores[held] >= (np.inf if least is None else least)
    precision = float(positive[accepted].mean()) if accepted.any() else None
    return Threshold(score=score, precision=precision, recall=accepted[positive].mean())


def find_threshold(positive: np.ndarray, scores: np.ndarray, wanted: Wanted) -> float | None:
    """Of the thresholds that reach the wanted measure, return the best by the other."""
    precision, recall, steps = precision_recall_curve(positive, scores)
    held, other = (precision, recall) if wanted.measure == 'precision' else (recall, precision)
    reaching = np.flatnonzero(held[:-1] >= wanted.share)
    if not reaching.size:
        return None
    best = max(reaching, key=lambda step: (other[step], held[step]))
    return _plain_number_between(float(steps[best - 1]), float(steps[best])) if best else 0.0


def _plain_number_between(rejected: float, accepted: float) -> float:
    """Return a number that is short to type, and clear of both scores' rounding errors."""
    middle = (rejected + accepted) / 2
    for digits in count(1):
        number = float(f'{middle:.{digits}g}')
        if abs(number - middle) <= (accepted - rejected) / 4:
            break
    return number if number > rejected else accepted
