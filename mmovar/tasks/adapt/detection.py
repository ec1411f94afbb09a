"""A logistic regression on how a window's end differs from its past, which starts from the words.

A fit on what a window shows would learn the room. Only events that outlast the window, and so are
no change for most of their time, are given that.

Shapes: N windows, R regions, and summaries of size 2D.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from mmovar.models.heads.detector import SCENES
from mmovar.tasks.adapt.logistic import Line, fit_line
from mmovar.tasks.results import Event

# Chosen by cross-validation on training recordings. See docs/results.md.
_RIDGE = 0.017
_LASTING_WINDOWS, _MAYBE = 2, 0.5
_MOST_BACKGROUND, _MOST_SCENES = 20_000, 4000
_LEEWAY, _ROUNDING = 1.25, 0.01


def targets(times: np.ndarray, events: Sequence[Event], period: float, window: float) -> np.ndarray:
    """Return 1 where a window ends in an event, 0 where it holds none, and otherwise NaN.

    Annotators place its ends roughly. So the moment before it is left out, and the one after it
    is ``_MAYBE`` a part of it.
    """
    found = np.zeros(len(times))
    for event in events:
        found[(event.start - period < times) & (times < event.end + window + period)] = np.nan
    for event in events:
        found[(event.end <= times) & (times < event.end + period)] = _MAYBE
    for event in events:
        found[(event.start <= times) & (times < event.end)] = 1
        # An event that is shorter than a moment, or ends the recording, still gets one.
        found[min(int((times < event.start).sum()), len(times) - 1)] = 1
    return found


def lasts(events: Sequence[Event], window: float) -> bool:
    return bool(np.median([it.end - it.start for it in events]) > _LASTING_WINDOWS * window)


def scenes_of(
    shown: np.ndarray, folds: np.ndarray, is_event: np.ndarray
) -> tuple[np.ndarray, float]:
    """Sum up what windows show, ``[N, R, D]``, and say how near to that new footage should be."""
    shown = shown / np.linalg.norm(shown, axis=2, keepdims=True)

    def centres(windows: np.ndarray) -> np.ndarray:
        some = np.unique(np.concatenate(windows[:: len(windows) // _MOST_SCENES + 1]), axis=0)
        found = KMeans(min(SCENES, len(some)), n_init=1, random_state=0).fit(some).cluster_centers_
        return np.resize(
            found / np.linalg.norm(found, axis=1, keepdims=True), (SCENES, len(some.T))
        )

    distances = np.zeros(shown.shape[:2])
    for rows in (folds == fold for fold in np.unique(folds)):
        distances[rows] = 1 - (shown[rows] @ centres(shown[~rows]).T).max(axis=2)
    usual = max(np.quantile(distances, 0.99), np.quantile(distances[is_event], 0.95), _ROUNDING)
    return centres(shown), 1 - _LEEWAY * usual


def fit(summaries: np.ndarray, truth: np.ndarray, words: np.ndarray, is_lasting: bool) -> Line:
    """Fit one label to :func:`targets`. Its events weigh as much as all the background.

    Args:
        words: The direction ``[D]`` in which the label's zero-shot odds grow.
    """
    first = _fit(summaries, truth, words, is_lasting)
    is_part = (truth == _MAYBE) & (first.scores(summaries) > 0.5)
    return _fit(summaries, np.where(is_part, 1, truth), words, is_lasting)


def _fit(summaries: np.ndarray, truth: np.ndarray, words: np.ndarray, is_lasting: bool) -> Line:
    seen = np.r_[np.full(len(words), is_lasting), np.ones(len(words), bool)]
    start = np.tile(words, 2) * seen
    events, background = summaries[truth == 1], np.flatnonzero(truth == 0)
    if not (len(events) and len(background)):
        return Line(start, 0.0)
    # An event is taken to be in the region that changes most, and the background is in all.
    liveliest = np.square(events[..., len(words) :]).sum(axis=2).argmax(axis=1)
    some = background[:: len(background) * summaries.shape[1] // _MOST_BACKGROUND + 1]
    positive, negative = events[np.arange(len(events)), liveliest], np.concatenate(summaries[some])
    inputs, sizes = np.vstack([positive, negative])[:, seen], [len(positive), len(negative)]
    signs, weights = np.repeat([True, False], sizes), np.repeat([1, sizes[0] / sizes[1]], sizes)
    start[seen], bias = fit_line(inputs.astype(float), signs, weights, start[seen], _RIDGE)
    return Line(start, bias)
