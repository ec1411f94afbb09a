"""Choose a correction's settings, and measure that choice on videos that had no part in it."""

from collections.abc import Iterator
from itertools import product
from math import ceil

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold

from mmovar.tasks.adapt.correction import Correction, Examples, Settings, fit_each

MOST_FOLDS = 5
USUAL = Settings(order=0.25, trust=0.25, ridge=1, strength=12)
_VALUES = ((0.05, 0.25, 1, 4), (0, 0.25, 0.5), (0.1, 0.3, 1, 3), (3, 6, 12, 24))
CANDIDATES = [Settings(*values) for values in product(*_VALUES)]
_SHARPNESSES = 2 ** torch.linspace(-2, 2, 9)
# What a step away from the usual value must gain, in the log-likelihood of the held-out videos.
_COST_OF_A_STEP = 1.0
# More would cost time with their cube, and hardly change the choice.
_MOST_VIDEOS_TO_CHOOSE_ON = 800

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
    """Fit on all the videos, with the settings that did best on held-out ones."""
    sample = np.random.default_rng(0).permutation(len(videos))[:_MOST_VIDEOS_TO_CHOOSE_ON]
    settings, sharpness = _choose(videos[np.sort(sample)])
    (correction,) = fit_each(videos, [settings])
    return settings, correction.times(sharpness)


def held_out_hits(videos: Examples) -> np.ndarray:
    """Return how often each video is put in its class by a :func:`fit` that never saw its group.

    A video that no such fit can be tested on counts as it does zero-shot.
    """
    hits = []
    for folds in partitions(videos):
        logits = videos.logits.clone()
        for kept, held_out in folds:
            logits[held_out] = fit(videos[kept])[1](videos[held_out])
        hits.append(logits.argmax(dim=1) == videos.labels)
    return np.mean(hits, axis=0)


def _choose(videos: Examples) -> tuple[Settings, float]:
    """Return the settings of the least held-out loss, and the factor that calibrates them.

    On a few videos, the loss tells settings apart far more steadily than accuracy does.
    """
    steps = torch.tensor([_steps_from_usual(settings) for settings in CANDIDATES])
    losses = _COST_OF_A_STEP * (steps[:, None] + _SHARPNESSES.log2().abs())
    drawn = partitions(videos)
    weights = videos.shares * len(videos) / max(len(drawn), 1)
    for kept, rows in (fold for folds in drawn for fold in folds):
        held_out = videos[rows]
        for index, correction in enumerate(fit_each(videos[kept], CANDIDATES)):
            scores = (_SHARPNESSES[:, None, None] * correction(held_out)).log_softmax(dim=2)
            losses[index] -= scores[:, torch.arange(len(rows)), held_out.labels] @ weights[rows]
    best, sharpness = divmod(int(losses.argmin()), len(_SHARPNESSES))
    return CANDIDATES[best], float(_SHARPNESSES[sharpness])


def _steps_from_usual(settings: Settings) -> int:
    return sum(
        abs(values.index(value) - values.index(usual))
        for values, value, usual in zip(_VALUES, settings, USUAL, strict=True)
    )
