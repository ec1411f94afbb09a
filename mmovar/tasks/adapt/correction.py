"""A linear correction of zero-shot logits, fitted in closed form.

The logits are centred for each class, which takes out the liking for some words that shows in
every video. A ridge regression then predicts what their softmax still gets wrong. Every class
counts the same, however many videos it has.

Shapes: N videos, C classes, and summaries of size 2D.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# Below this, a variance is rounding: that of the change in still videos, for one.
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Examples:
    """Labelled videos as a fit sees them.

    Attributes:
        summaries: What each shows and how that changes, ``[N, 2D]``.
        logits: The zero-shot model's, ``[N, C]``.
        labels: ``[N]``.
        groups: A number for each, ``[N]``. Videos of one group are never held out apart.
    """

    summaries: Tensor
    logits: Tensor
    labels: Tensor
    groups: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> 'Examples':
        return Examples(*(column[rows] for column in vars(self).values()))

    @property
    def groups_by_class(self) -> list[int]:
        """The number of groups in each class that has videos."""
        return [len(self.groups[self.labels == label].unique()) for label in self.labels.unique()]

    @property
    def shares(self) -> Tensor:
        """Weights ``[N]`` that sum to 1, and to the same for each class."""
        return F.normalize(1 / self.labels.bincount()[self.labels], p=1, dim=0)


class Settings(NamedTuple):
    """What cross-validation chooses.

    Attributes:
        order: The variance that a clip's change is scaled to, where what it shows has 1.
        trust: The factor of the zero-shot logits.
        ridge: The penalty on the regression's weights.
        strength: The factor of the regression.
    """

    order: float
    trust: float
    ridge: float
    strength: float


@dataclass(frozen=True)
class Correction:
    """Logits are ``trust`` × zero-shot + summary × ``weight [C, 2D]`` + ``bias [C]``."""

    trust: float
    weight: Tensor
    bias: Tensor

    def __call__(self, videos: Examples) -> Tensor:
        return self.trust * videos.logits + F.linear(videos.summaries, self.weight, self.bias)

    def times(self, factor: float) -> 'Correction':
        return replace(
            self, trust=factor * self.trust, weight=factor * self.weight, bias=factor * self.bias
        )


def fit_each(videos: Examples, candidates: Sequence[Settings]) -> Iterator[Correction]:
    """Yield a correction for each of the settings. Sorted ones share most of the work."""
    shares = videos.shares
    mean, liking = shares @ videos.summaries, shares @ videos.logits
    halves = (videos.summaries - mean).unflatten(1, (2, -1))
    variances = (shares @ halves.square().sum(dim=2)).clamp_min(_LEAST_VARIANCE)
    roots = (len(videos) * shares).sqrt()[:, None]
    truth = F.one_hot(videos.labels, videos.logits.shape[1])
    for order, of_order in groupby(candidates, key=lambda settings: settings.order):
        scales = (torch.tensor([1, order]) / variances).sqrt().repeat_interleave(halves.shape[2])
        regression = _Ridge(roots * scales * halves.flatten(1))
        for (trust, ridge), alike in groupby(of_order, key=lambda it: (it.trust, it.ridge)):
            errors = truth - (trust * (videos.logits - liking)).softmax(dim=1)
            slopes = regression.solve(roots * errors, ridge).T * scales
            for settings in alike:
                weight = settings.strength * slopes
                yield Correction(trust, weight, -trust * liking - weight @ mean)


class _Ridge:
    """Ridge regression on fixed inputs ``[N, F]``, for any targets and penalty."""

    def __init__(self, inputs: Tensor) -> None:
        is_wide = inputs.shape[0] < inputs.shape[1]
        gram = inputs @ inputs.T if is_wide else inputs.T @ inputs
        self.values, vectors = torch.linalg.eigh(gram)
        self.left = inputs.T @ vectors if is_wide else vectors
        self.right = vectors if is_wide else inputs @ vectors

    def solve(self, targets: Tensor, penalty: float) -> Tensor:
        """Map targets ``[N, C]`` to weights ``[F, C]``."""
        return self.left @ (self.right.T @ targets / (self.values.clamp_min(0)[:, None] + penalty))
