"""The accuracy of one test list, from its videos' logits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmovar.errors import InputError
from mmovar.structures import Subset


@dataclass(frozen=True)
class SubsetResult:
    """How a subset's readable videos were classified.

    Attributes:
        labels: Each scored video's class, as a position in the classes that it was scored among.
        predictions: Its best class.
        ranks: The number of classes that came before its true one.
    """

    subset: Subset
    labels: np.ndarray
    predictions: np.ndarray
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

    def figures(self) -> dict[str, float]:
        return {
            'top1': self.top(1),
            'top5': self.top(5),
            'mean_class': float(np.mean(list(self.per_class().values()))),
            'listed': len(self.subset.videos),
            'scored': len(self.labels),
        }


def score_subset(
    subset: Subset, logits: Mapping[int, Tensor], rivals: Sequence[int] = ()
) -> SubsetResult:
    """Classify a subset's videos among its own classes, and the further columns ``rivals``.

    ``logits`` has ``[views, K]`` for each readable video. The softmax comes after the columns are
    picked, and the mean over the views after that.
    """
    pairs = [pair for pair in zip(subset.videos, subset.labels, strict=True) if pair[0] in logits]
    if not pairs:
        place = ' '.join(filter(None, [subset.benchmark, subset.name])) or 'the test list'
        raise InputError(f'None of the {len(subset.videos)} videos of {place} could be read.')
    columns = torch.tensor([*subset.columns, *rivals])
    predictions, ranks = [], []
    for video, label in pairs:
        probabilities = logits[video][:, columns].double().softmax(dim=1).mean(dim=0)
        order = probabilities.argsort(descending=True, stable=True)
        predictions.append(int(order[0]))
        ranks.append(int((order == label).nonzero()))
    labels = np.array([label for _, label in pairs])
    return SubsetResult(subset, labels, np.array(predictions), np.array(ranks))
