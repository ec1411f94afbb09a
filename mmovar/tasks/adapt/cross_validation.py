"""Choose a correction's settings, and measure that choice on videos that had no part in it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import ceil

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor

from mmovar.encoding.streams import batched
from mmovar.tasks.adapt.correction import Correction, Examples, Settings, correct, try_each
from mmovar.tasks.adapt.measures import class_aucs

MOST_FOLDS = 5
USUAL = Settings(order=0.5, centring=0.5, trust=0.5, ridge=0.3, strength=12)
_VALUES = ((0.1, 0.5, 2, 8), (0.5, 1), (0, 0.25, 0.5, 1), (0.1, 0.3, 1), (6, 12, 24))
# This moves the thresholds alone, and so keeps what the words rank well. It is one step away.
CENTRED = USUAL._replace(centring=1, trust=1, strength=0)
CANDIDATES = [*(Settings(*values) for values in product(*_VALUES)), CENTRED]
_SHARPNESSES = 2 ** torch.linspace(-2, 2, 9)
# What a step away from the usual value must gain, in the log-likelihood of the held-out videos.
_COST_OF_A_STEP = 1.0
# A point of AUC counts as much as 0.02 in each held-out video's log-likelihood.
_WORTH_OF_AUC = 2.0
# More would cost time with their cube, and gain little.
_MOST_TO_CHOOSE_ON, _MOST_TO_FIT_ON = 800, 5000
_AT_ONCE = 24

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and the held-out ones whose class is among those."""


def partitions(videos: Examples) -> list[list[Fold]]:
    """Divide the videos into folds, with groups whole and classes spread evenly.

    There are no more folds than a typical class has groups. Otherwise the class of a held-out
    video would have fewer examples than its rivals, and lose for that. Few folds are drawn again.
    """
    names, groups = np.unique(videos.groups, return_inverse=True)
    if len(names) < 2:
        return []
    count = int(np.clip(np.median(videos.groups_by_class), 2, MOST_FOLDS))
    # scikit-learn refuses classes that are smaller than the folds, and repeats change no share.
    labels, groups = np.tile(videos.labels, count), np.tile(groups, count)

    def folds(seed: int) -> Iterator[Fold]:
        renamed = np.random.default_rng(seed).permutation(len(names))[groups]
        for split in StratifiedGroupKFold(count).split(labels, labels, renamed):
            kept, held_out = (rows[rows < len(videos)] for rows in split)
            held_out = held_out[np.isin(videos.labels[held_out], videos.labels[kept])]
            if len(held_out):
                yield kept, held_out

    return [list(folds(seed)) for seed in range(ceil(MOST_FOLDS / count))]


def fit(videos: Examples) -> tuple[Settings, Correction]:
    """Fit on the videos, with the settings that did best on held-out ones."""
    settings, sharpness = _choose(_at_most(_MOST_TO_CHOOSE_ON, videos))
    return settings, correct(_at_most(_MOST_TO_FIT_ON, videos), settings, sharpness)


def held_out_logits(
    videos: Examples, finishes: Sequence[Callable[[Correction], Correction]]
) -> Tensor:
    """Score each video by a :func:`fit` that never saw its group, ``[finishes, partitions, N, C]``.

    A video that no such fit can be tested on scores as it does zero-shot.
    """
    drawn = partitions(videos)
    logits = videos.logits.repeat(len(finishes), len(drawn), 1, 1)
    for number, folds in enumerate(drawn):
        for kept, rows in folds:
            correction, held_out = fit(videos[kept])[1], videos[rows]
            for own, finish in zip(logits, finishes, strict=True):
                own[number, rows] = finish(correction)(held_out.summaries, held_out.logits)
    return logits


def _at_most(count: int, videos: Examples) -> Examples:
    """Draw from all classes in turn, so that the largest give way."""
    rows = np.random.default_rng(0).permutation(len(videos))
    labels, turns = videos.labels.numpy()[rows], np.empty(len(rows))
    for label in np.unique(labels):
        turns[labels == label] = range(np.sum(labels == label))
    return videos[np.sort(rows[turns.argsort(kind='stable')[:count]])]


def _choose(videos: Examples) -> tuple[Settings, float]:
    """Return the settings of the least held-out loss, and the factor that calibrates them.

    On a few videos, likelihood and AUC tell settings apart far more steadily than accuracy does.
    """
    steps = torch.tensor([_steps_from_usual(settings) for settings in CANDIDATES])
    losses = _COST_OF_A_STEP * (steps[:, None] + _SHARPNESSES.log2().abs())
    drawn = partitions(videos)
    weights = videos.shares * len(videos) / max(len(drawn), 1)
    for kept, rows in (fold for folds in drawn for fold in folds):
        tries = batched(try_each(videos[kept], videos[rows], CANDIDATES), _AT_ONCE)
        labels = videos.labels[rows]
        losses += torch.cat([_losses(torch.stack(some), labels, weights[rows]) for some in tries])
    best, sharpness = divmod(int(losses.argmin()), len(_SHARPNESSES))
    return CANDIDATES[best], float(_SHARPNESSES[sharpness])


def _losses(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Map several tries' logits ``[tries, N, C]`` to their losses at each sharpness."""
    scores = (_SHARPNESSES[:, None, None] * logits[:, None]).log_softmax(dim=3)
    aucs = class_aucs(logits, labels).nanmean(dim=1, keepdim=True).nan_to_num()
    likelihoods = scores[:, :, torch.arange(len(labels)), labels] @ weights
    return -likelihoods - _WORTH_OF_AUC * weights.sum() * aucs


def _steps_from_usual(settings: Settings) -> int:
    if settings == CENTRED:
        return 1
    return sum(
        abs(values.index(value) - values.index(usual))
        for values, value, usual in zip(_VALUES, settings, USUAL, strict=True)
    )
