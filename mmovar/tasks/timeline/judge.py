"""Score each label at each moment, from what has been seen until then."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource, read_classes
from mmovar.encoding.along import Tracker
from mmovar.encoding.labels import Descriptions
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments
from mmovar.encoding.track import Place
from mmovar.errors import InputError
from mmovar.models import VideoFeatures
from mmovar.models.heads import AdaptedHead
from mmovar.models.heads.detector import THRESHOLD
from mmovar.tasks.timeline.rule import MIN_LENGTH, Moment, Rule

_USUAL_WINDOW, _SHORTEST_WINDOW, _LONGEST_WINDOW = 2.0, 0.1, 600
# In log odds. These were chosen on training recordings. See docs/results.md.
ORDINARY_RISE, GAIN, MOST_LIFT = 0.6, 4, 4
_CERTAIN = 30


def sliding(model: Model, window: float | None, step: float | None, one_shot: bool) -> Moments:
    """Return a timeline's windows."""
    view, own = model.preprocessor, model.detector and model.detector.window
    if own and window not in (None, own):
        raise InputError(f'{model.title} was fitted on windows of {own:g} s. Leave out --window.')
    window = (own or view.seconds or _USUAL_WINDOW) if window is None else window
    if not _SHORTEST_WINDOW <= window <= _LONGEST_WINDOW:
        raise InputError(
            f'The window is {window} seconds. Give {_SHORTEST_WINDOW} to {_LONGEST_WINDOW}.'
        )
    period = Fraction(window).limit_denominator(10**6) / view.num_frames
    if step is None:
        step = float(period) if own else window / 4
    if not 0 < step <= window:
        raise InputError(
            f'The step is {step} seconds. Give more than 0, and at most the window, {window:g}, or '
            'parts of the video would go unseen.'
        )
    # A classifier was fitted on whole clips, and would misjudge one in which nothing has moved yet.
    waits = isinstance(model.recognizer.head, AdaptedHead) and not own
    hop = max(round(step / period), 1)
    return Moments(period, not one_shot, model.fast, view.num_frames, hop, waits=waits)


class Judge:
    """A model with its labels, windows and thresholds. The settings are the flags of ``timeline``.

    Args:
        folder: Where to keep the features, if not in the store that all commands share.
    """

    def __init__(
        self,
        model: Model,
        labels: ClassSource | None = None,
        *,
        descriptions: Descriptions = None,
        prompt: str | None = None,
        background: Sequence[str] = (),
        window: float | None = None,
        step: float | None = None,
        one_shot: bool = False,
        threshold: float | None = None,
        min_length: float = MIN_LENGTH,
        folder: Path | None = None,
    ) -> None:
        labels = model.labels(labels)
        count = len(read_classes(labels).names)
        self.tracker = Tracker(model, sliding(model, window, step, one_shot), folder)
        self.period = float(self.tracker.moments.period)
        text = model.embed(labels, descriptions, prompt, background)
        self.names = text.names[:count]
        self._model, self._text, self._has_warned = model, text, False
        self._words = model.without_fit() if model.detector else None
        fitted = list(map(model.threshold_of, self.names))
        thresholds = [(own or THRESHOLD) if threshold is None else threshold for own in fitted]
        self.rule = Rule(thresholds, min_length, self.period)
        self._is_fitted = torch.tensor([own is not None for own in fitted])

    def score(self, windows: VideoFeatures) -> Tensor:
        """Return the scores, those of the words, and whether a fit gave them, ``[B, 3, K]``."""
        model, count, is_fitted = self._model, len(self.names), self._is_fitted
        scores = words = model.against_background(windows, self._text, count)
        if model.detector and self._words:
            words = self._words.against_background(windows, self._text, count)
            is_fitted = is_fitted & model.detector.is_familiar(windows).cpu()
        return torch.stack([scores, words, is_fitted.expand_as(scores)], dim=1)

    def moments(self, windows: Iterable[tuple[Place, Tensor]]) -> Iterator[Moment]:
        """Give each window's scores to the moments that it is the first to see.

        Words score higher in one room than in another, but an action makes them rise in any. So a
        label that has no fit gains by how far it has risen above its own recent past.
        """
        choice, done, shot, past = self.tracker.moments, 0, None, np.empty(0)
        for place, scores in windows:
            first = round(place.start / self.period)
            new = range(max(first, done), done := first + place.moments)
            odds, words, is_fitted = logit(scores.numpy()).clip(-_CERTAIN, _CERTAIN).swapaxes(0, 1)
            past, shot = past if place.shot == shot else words, place.shot
            lift = np.clip(GAIN * (words - past - ORDINARY_RISE), 0, MOST_LIFT) * (is_fitted < 0)
            if self._is_fitted.any() and (is_fitted < 0).all():
                self._mention_new_scene()
            # It forgets in half a window.
            past = words + (past - words) * math.exp(-2 * len(new) / choice.length)
            lifted = expit(odds + lift).astype(np.float32)
            boxes = None
            if choice.regions:
                boxes = np.array(choice.regions.boxes(place.moving), np.float32)[lifted.argmax(0)]
            yield from (Moment(number, lifted.max(axis=0), boxes) for number in new)

    def _mention_new_scene(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f'{self._model.title} meets a scene unlike those that it was fitted on. There it '
                'goes by its words, and its rate of false alarms does not hold.',
                stacklevel=2,
            )
