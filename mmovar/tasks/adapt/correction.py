"""A correction of zero-shot logits, fitted in closed form.

The logits lose the liking for some words that shows in every video. A kernel ridge
regression then predicts what their softmax still gets wrong. Every class counts the same, however
many videos it has.

Shapes: N videos, C classes, and summaries of size 2D.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.models.heads.adapted import likeness, traits

# Below this, a variance is rounding: that of the change in still videos, for one.
_LEAST_VARIANCE = 1e-8
# The kernel's linear part. It reaches videos unlike any example, and gives a search its direction.
_LINEAR = 0.2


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
        order: The variance that a clip's change is scaled to, where what it shows and the logits
            have 1 each.
        centring: The share of the liking that is taken out.
        trust: The factor of the zero-shot logits.
        ridge: The penalty on the regression's weights.
        strength: The factor of the regression.
    """

    order: float
    centring: float
    trust: float
    ridge: float
    strength: float


class Correction(NamedTuple):
    """What an :class:`~mmovar.models.heads.adapted.AdaptedHead` holds, by its names."""

    trust: Tensor
    weight: Tensor
    bias: Tensor
    centre: Tensor
    scales: Tensor
    points: Tensor
    votes: Tensor

    def __call__(self, summaries: Tensor, logits: Tensor) -> Tensor:
        points = (traits(summaries, logits) - self.centre) * self.scales
        linear = self.trust * logits + F.linear(summaries, self.weight, self.bias)
        return linear + likeness(points, self.points) @ self.votes


def correct(videos: Examples, settings: Settings, sharpness: float = 1) -> Correction:
    """Fit a correction, whose logits are multiplied by ``sharpness``."""
    regression, size = _Regression(videos, settings.order), videos.summaries.shape[1]
    centre, scales, points = regression.centre, regression.scales, regression.points
    votes = sharpness * settings.strength * regression.votes(settings)
    weight = _LINEAR * votes.T @ points[:, :size] * scales[:size]
    trust = torch.tensor(float(sharpness * settings.trust))
    bias = -trust * settings.centring * regression.liking - weight @ centre[:size]
    return Correction(trust, weight, bias, centre, scales, points, votes)


def try_each(
    kept: Examples, held_out: Examples, candidates: Sequence[Settings]
) -> Iterator[Tensor]:
    """Yield the held-out logits that each would :func:`correct` to. Sorted ones share the work."""
    for order, of_order in groupby(candidates, key=lambda settings: settings.order):
        regression = _Regression(kept, order)
        kernel = regression.kernel(held_out)
        for shared, alike in groupby(of_order, key=lambda it: it._replace(strength=1)):
            start, change = regression.start(held_out, shared), kernel @ regression.votes(shared)
            yield from (start + settings.strength * change for settings in alike)


class _Regression:
    """Kernel ridge regression on some videos, for any settings of one order."""

    def __init__(self, videos: Examples, order: float) -> None:
        self._videos, shares = videos, videos.shares
        own = traits(videos.summaries, videos.logits)
        self.centre, self.liking = shares @ own, shares @ videos.logits
        sizes = [videos.summaries.shape[1] // 2] * 2 + [videos.logits.shape[1]]
        parts = (shares @ (own - self.centre).square()).split(sizes)
        variances = torch.stack([part.sum() for part in parts]).clamp_min(_LEAST_VARIANCE)
        # If clips look more alike than their own frames do, how they differ is noise.
        variances[0] = variances[:2].max()
        wanted = torch.tensor([1, order, 1]) / (2 + order)
        self.scales = (wanted / variances).sqrt().repeat_interleave(torch.tensor(sizes))
        self.points = (own - self.centre) * self.scales
        self._gram, self._factors = self.kernel(videos), dict[float, Tensor]()

    def kernel(self, others: Examples) -> Tensor:
        points = (traits(others.summaries, others.logits) - self.centre) * self.scales
        size = others.summaries.shape[1]
        return likeness(points, self.points) + _LINEAR * points[:, :size] @ self.points[:, :size].T

    def start(self, videos: Examples, settings: Settings) -> Tensor:
        return settings.trust * (videos.logits - settings.centring * self.liking)

    def votes(self, settings: Settings) -> Tensor:
        """Return the factors ``[N, C]`` of the :meth:`kernel`."""
        videos, ridge = self._videos, settings.ridge
        if ridge not in self._factors:
            penalties = ridge / (len(videos) * videos.shares)
            self._factors[ridge] = torch.linalg.cholesky(self._gram + penalties.diag())
        truth = F.one_hot(videos.labels, videos.logits.shape[1])
        errors = truth - self.start(videos, settings).softmax(dim=1)
        return torch.cholesky_solve(errors, self._factors[ridge])
