"""The accuracy of one test list, from its videos' logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mmovar.datasets.subset import Subset
from mmovar.errors import InputError
from mmovar.training.metrics.recorded_logits import RecordedLogits


@dataclass(frozen=True)
class SubsetResult:
    """How a subset's readable videos were classified.

    Attributes:
        videos: Each scored video's index in the data set.
        labels: Its class, as a position in the classes that it was scored among.
        predictions: Its best class.
        confidences: That class's probability.
        ranks: The number of classes that came before its true one.
    """

    subset: Subset
    videos: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    confidences: np.ndarray
    ranks: np.ndarray

    def top(self, count: int) -> float:
        """Return the top-``count`` accuracy in percent."""
        return 100 * float((self.ranks < count).mean())

    def per_class(self) -> dict[str, float]:
        """Return the top-1 accuracy in percent of each class that has a scored video."""
        videos = np.bincount(self.labels)
        hits = np.bincount(self.labels, weights=self.ranks == 0)
        return {
            self.subset.classes[label]: 100 * float(hits[label] / videos[label])
            for label in videos.nonzero()[0]
        }

    def mistakes(self, paths: Sequence[str]) -> list[dict[str, Any]]:
        """Return the wrongly classified videos, the most confident first."""
        names, order = self.subset.classes, np.argsort(-self.confidences, kind='stable')
        return [
            dict(
                video=paths[int(self.videos[row])],
                label=names[self.labels[row]],
                predicted=names[self.predictions[row]],
                probability=float(self.confidences[row]),
            )
            for row in order[self.ranks[order] > 0]
        ]

    def figures(self) -> dict[str, float]:
        return {
            'top1': self.top(1),
            'top5': self.top(5),
            'mean_class': float(np.mean(list(self.per_class().values()))),
            'listed': len(self.subset.videos),
            'scored': len(self.labels),
        }


def score_subset(
    subset: Subset, logits: RecordedLogits, rivals: Sequence[int] = ()
) -> SubsetResult:
    """Classify a subset's videos among its own classes, and the further columns ``rivals``.

    The softmax comes after the columns are picked, and the mean over the views after that.
    """
    pairs = [pair for pair in zip(subset.videos, subset.labels, strict=True) if pair[0] in logits]
    if not pairs:
        place = ' '.join(filter(None, [subset.benchmark, subset.name])) or 'the test list'
        raise InputError(f'None of the {len(subset.videos)} videos of {place} could be read.')
    columns, test = torch.tensor([*subset.columns, *rivals]), f'{subset.benchmark}/{subset.name}'
    predictions, confidences, ranks = [], [], []
    for video, label in pairs:
        probabilities = logits.among(video, columns, test).double().softmax(dim=1).mean(dim=0)
        order = probabilities.argsort(descending=True, stable=True)
        predictions.append(int(order[0]))
        confidences.append(float(probabilities.max()))
        ranks.append(int((order == label).nonzero()))
    videos, labels = np.array(pairs).T
    return SubsetResult(subset, videos, labels, *map(np.array, (predictions, confidences, ranks)))
