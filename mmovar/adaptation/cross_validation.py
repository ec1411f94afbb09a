"""Choose a correction's settings, and measure that choice on videos that had no part in it."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor

from mmovar.adaptation.correction import Correction, Examples, Settings, fit_each

FOLDS = 5
CANDIDATES = [
    Settings(*values)
    for values in product((0.05, 0.25, 1, 4), (0, 0.25, 0.5), (0.1, 0.3, 1, 3), (3, 6, 12, 24))
]
DEFAULT = Settings(order=0.25, trust=0.25, ridge=0.3, strength=6)
# More would cost time with their cube, and hardly change the choice.
_MOST_VIDEOS_TO_CHOOSE_ON = 800
_SHARPNESSES = 2 ** torch.linspace(-2, 2, 9)


def folds(videos: Examples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to fit on and to hold out, with groups whole and classes spread evenly."""
    count = min(FOLDS, len(videos.groups.unique()))
    # scikit-learn refuses classes that are smaller than the folds, and repeats change no share.
    labels, groups = (np.tile(each.numpy(), count) for each in (videos.labels, videos.groups))
    for split in StratifiedGroupKFold(count).split(labels, labels, groups):
        kept, held_out = (rows[rows < len(videos)] for rows in split)
        if len(held_out):
            yield kept, held_out


def fit(videos: Examples) -> tuple[Settings, Correction]:
    """Fit on all the videos, with the settings that did best on held-out ones."""
    sample = np.random.default_rng(0).permutation(len(videos))[:_MOST_VIDEOS_TO_CHOOSE_ON]
    settings, sharpness = _choose(videos[np.sort(sample)])
    (correction,) = fit_each(videos, [settings])
    return settings, correction.times(sharpness)


def held_out_logits(videos: Examples) -> Tensor:
    """Score each video ``[N, C]`` by a :func:`fit` that never saw its group."""
    logits = torch.empty_like(videos.logits)
    for kept, held_out in folds(videos):
        logits[held_out] = fit(videos[kept])[1](videos[held_out])
    return logits


def _choose(videos: Examples) -> tuple[Settings, float]:
    """Return the settings of the least held-out loss, and the factor that calibrates them.

    On a few videos, the loss tells settings apart far more steadily than accuracy does.
    """
    if len(videos.groups.unique()) < 2:
        return DEFAULT, 1.0
    losses, shares = torch.zeros(len(CANDIDATES), len(_SHARPNESSES)), videos.shares
    for kept, rows in folds(videos):
        held_out = videos[rows]
        for index, correction in enumerate(fit_each(videos[kept], CANDIDATES)):
            scores = (_SHARPNESSES[:, None, None] * correction(held_out)).log_softmax(dim=2)
            losses[index] -= scores[:, torch.arange(len(rows)), held_out.labels] @ shares[rows]
    best, sharpness = divmod(int(losses.argmin()), len(_SHARPNESSES))
    return CANDIDATES[best], float(_SHARPNESSES[sharpness])
