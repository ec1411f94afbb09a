"""What an evaluation finds, from the scores of labelled videos."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import Any, Literal

import numpy as np
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support, roc_auc_score

from mmovar import __version__
from mmovar.errors import InputError
from mmovar.evaluation.intervals import Estimate

FORMAT = 1


@dataclass(frozen=True)
class Wanted:
    """What a class's threshold must reach."""

    measure: Literal['precision', 'recall'] = 'precision'
    share: float = 0.9

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise InputError(f'The wanted {self.measure} is {self.share:g}. Give a share, as 0.9.')


@dataclass(frozen=True)
class Threshold:
    """The precision and recall of accepting the videos that score at least ``score``."""

    score: float
    precision: float
    recall: float


@dataclass(frozen=True)
class ClassResult:
    """One class. A figure that the videos leave undefined is None.

    Attributes:
        precision: Of the videos for which it is the best label. Likewise ``recall``.
        auc: The chance that one of its videos outscores another class's video, for this label.
        threshold: None also if no threshold reaches what is wanted.
    """

    name: str
    words: str
    videos: int
    precision: float | None
    recall: float | None
    auc: float | None
    threshold: Threshold | None


@dataclass(frozen=True)
class Mistake:
    """A video whose best label, with that probability, is not its own."""

    video: str
    label: str
    predicted: str
    score: float


@dataclass(frozen=True)
class Trial:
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
    classes: tuple[ClassResult, ...]
    mistakes: tuple[Mistake, ...]
    predictions: np.ndarray = field(repr=False, compare=False)
    scores: np.ndarray = field(repr=False, compare=False)

    @property
    def mean_auc(self) -> float | None:
        known = [result.auc for result in self.classes if result.auc is not None]
        return float(np.mean(known)) if known else None

    def to_dict(self) -> dict[str, Any]:
        return dict(
            model=self.model,
            wording=self.wording,
            top1=self.top1.to_dict(),
            mean_class_accuracy=self.mean_class_accuracy.to_dict(),
            gain=self.gain and self.gain.to_dict(),
            mean_auc=self.mean_auc,
            classes=[asdict(result) for result in self.classes],
            mistakes=[asdict(mistake) for mistake in self.mistakes],
        )


@dataclass(frozen=True)
class Evaluation:
    """Trials on the same videos.

    Attributes:
        labels: The class of each video that could be read, ``[N]``.
        groups: How many groups the intervals resampled.
        independent: AUC and thresholds are those of the independent score.
        unreadable: The cause for each video that was left out.
    """

    classes: tuple[str, ...]
    labels: np.ndarray = field(repr=False, compare=False)
    groups: int
    wanted: Wanted
    independent: bool
    trials: tuple[Trial, ...]
    unreadable: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        return dict(
            format=FORMAT,
            version=__version__,
            videos=len(self.labels),
            groups=self.groups,
            wanted=asdict(self.wanted),
            independent=self.independent,
            trials=[trial.to_dict() for trial in self.trials],
            unreadable=[dict(video=name, error=cause) for name, cause in self.unreadable.items()],
        )


def class_results(
    classes: Sequence[str],
    words: Sequence[str],
    labels: np.ndarray,
    predictions: np.ndarray,
    scores: np.ndarray,
    wanted: Wanted,
) -> tuple[ClassResult, ...]:
    """Measure each class against the rest."""
    precision, recall, _, sizes = precision_recall_fscore_support(
        labels, predictions, labels=np.arange(len(classes)), zero_division=np.nan
    )
    results = []
    for label, name in enumerate(classes):
        auc = threshold = None
        if 0 < sizes[label] < len(labels):
            auc = float(roc_auc_score(labels == label, scores[:, label]))
            threshold = find_threshold(labels == label, scores[:, label], wanted)
        shares = _defined(precision[label]), _defined(recall[label])
        results.append(ClassResult(name, words[label], int(sizes[label]), *shares, auc, threshold))
    return tuple(results)


def _defined(share: float) -> float | None:
    return None if np.isnan(share) else float(share)


def find_threshold(positive: np.ndarray, scores: np.ndarray, wanted: Wanted) -> Threshold | None:
    """Of the thresholds that reach the wanted measure, return the best by the other."""
    precision, recall, steps = precision_recall_curve(positive, scores)
    held, other = (precision, recall) if wanted.measure == 'precision' else (recall, precision)
    reaching = np.flatnonzero(held[:-1] >= wanted.share)
    if not reaching.size:
        return None
    best = max(reaching, key=lambda step: (other[step], held[step]))
    score = _plain_number_between(float(steps[best - 1]), float(steps[best])) if best else 0.0
    return Threshold(score, float(precision[best]), float(recall[best]))


def _plain_number_between(rejected: float, accepted: float) -> float:
    """Return a number that is short to type, and clear of both scores' rounding errors."""
    middle = (rejected + accepted) / 2
    for digits in count(1):
        number = float(f'{middle:.{digits}g}')
        if abs(number - middle) <= (accepted - rejected) / 4:
            break
    return number if number > rejected else accepted
