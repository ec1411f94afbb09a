"""Score a long video in sliding windows, in one pass and in flat memory.

A window has T moments. Windows start on moments, so that those which overlap share their frames,
and none spans a cut.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mmovar.errors import InputError
from mmovar.inference.frames import combine, sees_frames_alone
from mmovar.inference.moments import Moments
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_moments import MomentStore, Place
from mmovar.inference.streams import batched
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.batches import named_features
from mmovar.video.files import StrPath
from mmovar.video.sampling import sample_indices

_USUAL_WINDOW = 2.0
_SHORTEST_WINDOW, _LONGEST_WINDOW = 0.1, 600
_WINDOWS_AT_ONCE = 4


class Window(NamedTuple):
    """The moments that a window covers, and what it holds of them, T in number."""

    moments: range
    items: list


class SlidingWindows:
    """Give each moment the mean probabilities of the windows that cover it.

    Args:
        scorer: The model.
        window: Its length in seconds. By default the span of the model's clips, or else 2.
        step: The seconds from one window to the next, rounded to whole moments. By default, a
            quarter of a window.
        cuts: Whether windows end where the video cuts to another shot.
        folder: Where to keep the features, if not in the store that all commands share.
    """

    def __init__(
        self,
        scorer: Scorer,
        window: float | None,
        step: float | None,
        cuts: bool = True,
        folder: Path | None = None,
    ) -> None:
        self.scorer = scorer
        self.window = (scorer.clips.seconds or _USUAL_WINDOW) if window is None else window
        if not _SHORTEST_WINDOW <= self.window <= _LONGEST_WINDOW:
            raise InputError(
                f'The window is {self.window} seconds. '
                f'Give {_SHORTEST_WINDOW} to {_LONGEST_WINDOW}.'
            )
        step = self.window / 4 if step is None else step
        if not 0 < step <= self.window:
            raise InputError(
                f'The step is {step} seconds. Give more than 0, and at most the window, '
                f'{self.window:g}, or parts of the video would go unseen.'
            )
        self._length, self._cuts = scorer.clips.num_frames, cuts
        self.period = Fraction(self.window).limit_denominator(10**6) / self._length
        self.hop = max(round(step / self.period), 1)
        self._shares_frames = sees_frames_alone(scorer.recognizer)
        self._store = MomentStore(scorer, 1 if self._shares_frames else self._length, folder)

    def moments(self, path: StrPath) -> Moments:
        # Backbones that see frames alone store the cuts, and can then do with them or without.
        looks = self._cuts or self._shares_frames
        return Moments(path, self.period, self.scorer.clips.short_side, looks, self.scorer.fast)

    def probabilities(self, moments: Moments, text: TextFeatures) -> Iterator[Tensor]:
        """Yield ``[K]`` for each moment."""
        covering: deque[tuple[range, Tensor]] = deque()
        done = 0

        def settle(until: int) -> Iterator[Tensor]:
            for moment in range(done, until):
                while moment >= covering[0][0].stop:
                    covering.popleft()
                yield torch.stack([scores for _, scores in covering]).mean(dim=0)

        for covered, own in self._scored(moments, text):
            yield from settle(covered.start)
            done = covered.start
            covering.append((covered, own))
        yield from settle(covering[-1][0].stop)

    def _scored(self, moments: Moments, text: TextFeatures) -> Iterator[tuple[range, Tensor]]:
        """Yield each window's moments and its probabilities. Along a still, those repeat."""
        last: list[Tensor] = []
        for batch in batched(self._clips(moments), _WINDOWS_AT_ONCE):
            features = combine([clip for _, clip in batch], lambda *parts: torch.cat(parts))
            parts = list(named_features(features).values())
            if not (last and all(map(torch.equal, parts, last))):
                last, scores = parts, self.scorer.probabilities(features, text, len(batch))
            yield from zip((covered for covered, _ in batch), scores, strict=True)

    def _clips(self, moments: Moments) -> Iterator[tuple[range, VideoFeatures]]:
        """Yield each window's moments and its features."""
        finish = self.scorer.clips.finish
        pixels = ((finish(picture), (times, shot)) for picture, times, shot in moments)
        if self._shares_frames:
            for covered, frames in self._windows(self._store.features(moments, 1, pixels)):
                yield covered, combine(frames, lambda *parts: torch.cat(parts, dim=1))
        else:
            clips = (
                (torch.cat(frames, dim=2), (covered.start, covered.stop))
                for covered, frames in self._windows(pixels)
            )
            for features, place in self._store.features(moments, self.hop, clips):
                yield range(*place), features

    def _windows(self, shown: Iterable[tuple[Any, Place]]) -> Iterator[Window]:
        each_moment = (
            (item, self._cuts and shot) for item, (times, shot) in shown for _ in range(times)
        )
        start = 0
        for _, shot in groupby(each_moment, key=itemgetter(1)):
            for window in _slide(map(itemgetter(0), shot), start, self._length, self.hop):
                yield window
            start = window.moments.stop


def _slide(items: Iterable[object], start: int, length: int, hop: int) -> Iterator[Window]:
    """The last window ends with the shot, and a shot shorter than a window is stretched."""
    recent: deque[object] = deque(maxlen=length)
    end = covered = start
    for end, item in enumerate(items, start + 1):
        recent.append(item)
        if len(recent) == length and (end - start - length) % hop == 0:
            covered = end
            yield Window(range(end - length, end), list(recent))
    if covered < end:
        chosen = sample_indices(len(recent), length)[0]
        yield Window(range(end - len(recent), end), [recent[index] for index in chosen])
