"""How well some logits tell labelled videos apart."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch.nn.functional as F
from pydantic import computed_field
from torch import Tensor

from mmovar.tasks import intervals
from mmovar.tasks.adapt.correction import Examples
from mmovar.tasks.intervals import Estimate
from mmovar.tasks.results import Result


class ClassAccuracy(Result):
    """The share of a class's videos that get it, and the AUC of its probability."""

    name: str
    videos: int
    recall: float
    auc: float


class Accuracy(Result):
    """How a model does on held-out videos."""

    top1: Estimate
    mean_class_accuracy: Estimate
    classes: list[ClassAccuracy]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_auc(self) -> float:
        return fmean(each.auc for each in self.classes)

    @property
    def merit(self) -> float:
        """Accuracy can rise while videos are ranked worse, which harms any other threshold."""
        return self.mean_class_accuracy.value + self.mean_auc


def hits_of(logits: Tensor, videos: Examples) -> np.ndarray:
    """Map several tries' logits ``[tries, N, C]`` to how often each video got its class."""
    return (logits.argmax(dim=2) == videos.labels).double().mean(dim=0).numpy()


def accuracy_of(logits: Tensor, videos: Examples, classes: Sequence[str]) -> Accuracy:
    """Measure the mean of several tries, ``[tries, N, C]``."""
    hits, labels, groups = hits_of(logits, videos), videos.labels.numpy(), videos.groups.numpy()
    aucs = class_aucs(logits, videos.labels).mean(dim=0)
    columns = zip(classes, np.bincount(labels), np.bincount(labels, hits), aucs, strict=True)
    return Accuracy(
        top1=intervals.accuracy(hits, groups),
        mean_class_accuracy=intervals.mean_class_accuracy(hits, labels, groups),
        classes=[
            ClassAccuracy(name=name, videos=size, recall=right / size, auc=float(auc))
            for name, size, right, auc in columns
        ],
    )


def class_aucs(logits: Tensor, labels: Tensor) -> Tensor:
    """Map logits ``[..., N, C]`` to each class's AUC, or NaN where it has no videos or all."""
    truth = F.one_hot(labels, logits.shape[-1]).double()
    # Row i has all the videos' scores for the class of video i.
    scores, sizes = logits.double().log_softmax(dim=-1).mT[..., labels, :], truth.sum(dim=0)
    wins = ((scores.diagonal(0, -2, -1)[..., None] - scores).sign().sum(dim=-1) + len(labels)) / 2
    # Against the videos of its own class, itself included, a video wins half of the time.
    return (wins @ truth - sizes**2 / 2) / (sizes * (len(labels) - sizes))
