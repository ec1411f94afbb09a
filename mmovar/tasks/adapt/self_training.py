"""Improve logits from windows that have no labels.

Windows that look alike should get the same class, and no class should be left empty because its
words are weak. Both hold only in footage that shows most of the classes, none of them all the time.
In any other, they would share out one action among several words. So that is measured first.

Shapes: N windows, C classes, and embeddings of size D.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# The fit counts for nothing at the first value, and in full at the second. All these settings were
# chosen on training lists.
BALANCE, WINDOWS_A_CLASS = (0.85, 0.95), (5, 10)
_LIKING, _EVENNESS, _TEMPERATURE, _STRENGTH, _ROUNDS = 0.5, 0.5, 2, 20, 8
_SHRINKAGE, _SHARE_OF_WORDS = 3, 1 / 3
_SINKHORN_STEPS, _LEAST = 15, 1e-8


class Lesson(NamedTuple):
    """Logits gain embedding × ``weight [C, D]`` + ``bias [C]``.

    Attributes:
        balance: See :func:`balance_of`.
        strength: How much of the fit that and the number of windows allowed, from 0 to 1.
    """

    weight: Tensor
    bias: Tensor
    balance: float
    strength: float

    @property
    def summary_weight(self) -> Tensor:
        """The weight ``[C, 2D]`` of a whole summary. Words say little of how a clip changes."""
        return torch.cat([self.weight, torch.zeros_like(self.weight)], dim=1)


def self_train(embeddings: Tensor, logits: Tensor, anchors: Tensor) -> Lesson:
    """Learn from windows ``[N, D]``, their logits, and the classes' own embeddings ``[C, D]``."""
    balance, plenty = balance_of(logits), len(logits) / len(anchors)
    strength = float(
        np.interp(balance, BALANCE, [0, 1]) * np.interp(plenty, WINDOWS_A_CLASS, [0, 1])
    )
    centre, liking = embeddings.mean(dim=0), _LIKING * logits.mean(dim=0)
    metric = _metric(embeddings - centre, anchors)
    points, scores = (embeddings - centre) @ metric, (logits - liking) / _TEMPERATURE
    for _ in range(_ROUNDS):
        sums = (scores + _evening(scores, _EVENNESS)).softmax(dim=1).T @ points
        # A class with hardly a window gets a short direction, and so stays with its words.
        directions = _STRENGTH * sums / (sums.square().sum(dim=1, keepdim=True) + 1).sqrt()
        scores = (logits - liking + points @ directions.T) / _TEMPERATURE
    weight = directions @ metric.T
    bias = _TEMPERATURE * _evening(scores, _EVENNESS) - liking - weight @ centre
    return Lesson(strength * weight, strength * bias, balance, strength)


def balance_of(logits: Tensor) -> float:
    """Return how much of their certainty the logits keep, if all classes must get equal shares.

    If they only favour some words, they keep all of it. If classes are absent, or one prevails,
    windows of one kind must be split among several, and nothing tells those apart.
    """
    centred = logits - logits.mean(dim=0)
    even, own = (
        math.log(it.shape[1]) - float(torch.special.entr(it.softmax(dim=1)).sum(dim=1).mean())
        for it in (centred + _evening(centred, 1), logits)
    )
    return float(np.clip(even / max(own, _LEAST), 0, 1))


def _evening(logits: Tensor, evenness: float) -> Tensor:
    """Return Sinkhorn's offsets ``[C]``. At an evenness of 1, classes get equal shares."""
    offsets = torch.zeros(logits.shape[1])
    for _ in range(_SINKHORN_STEPS):
        sizes = (logits + offsets).softmax(dim=1).mean(dim=0) * len(offsets)
        offsets = evenness * (offsets - (sizes + _LEAST).log())
    return offsets


def _metric(centred: Tensor, anchors: Tensor) -> Tensor:
    """Return the map ``[D, D + C]`` to partly whitened embeddings, beside the words' cosines."""
    covariance = centred.T @ centred / len(centred)
    variances, axes = torch.linalg.eigh(covariance)
    whitening = axes / (variances + _SHRINKAGE * variances.mean().clamp_min(_LEAST)).sqrt()

    def scaled(part: Tensor, variance: float) -> Tensor:
        return part * (variance / (part * (covariance @ part)).sum().clamp_min(_LEAST)).sqrt()

    words = (anchors - anchors.mean(dim=0)).T
    return torch.cat([scaled(whitening, 1 - _SHARE_OF_WORDS), scaled(words, _SHARE_OF_WORDS)], 1)
