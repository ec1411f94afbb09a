"""Score a long video in sliding windows, in one pass and in flat memory.

Time is cut into moments, T to a window. Each moment is seen through the frame at its middle, and
windows start on moments, so that overlapping windows share their frames.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmovar.errors import InputError
from mmovar.inference.frames import combine, sees_frames_alone
from mmovar.inference.scorer import Scorer
from mmovar.inference.streams import batched
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.video import VideoError, probe
from mmovar.video.files import StrPath
from mmovar.video.reading import timed_frames
from mmovar.video.sampling import sample_indices

MAX_HOURS = 24
_USUAL_WINDOW = 2.0
_SHORTEST_WINDOW, _LONGEST_WINDOW = 0.1, 600
_FRAMES_AT_ONCE = 32
_WINDOWS_AT_ONCE = 4


class Moments:
    """The pictures at the middles of a video's moments, each with how many moments show it.

    Attributes:
        duration: The seconds decoded so far.
    """

    def __init__(self, path: StrPath, period: Fraction, short_side: int | None) -> None:
        self._path, self._period, self._short_side = path, period, short_side
        self.duration = 0.0

    def __iter__(self) -> Iterator[tuple[np.ndarray, int]]:
        self._check_length(probe(self._path).duration or 0)
        seen = 0
        for frame in timed_frames(self._path):
            self._check_length(frame.end)
            self.duration = float(frame.end)
            begun = math.ceil(frame.end / self._period - Fraction(1, 2))
            if begun > seen:
                yield frame.picture(self._short_side), begun - seen
                seen = begun
        if not seen:  # Even the shortest video has one moment.
            yield frame.picture(self._short_side), 1

    def _check_length(self, seconds: float | Fraction) -> None:
        if seconds > 3600 * MAX_HOURS:
            raise VideoError(self._path, f'it is longer than {MAX_HOURS} hours. Cut it in parts.')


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
    """

    def __init__(self, scorer: Scorer, window: float | None, step: float | None) -> None:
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
        self.period = Fraction(self.window).limit_denominator(10**6) / scorer.clips.num_frames
        self.hop = max(round(step / self.period), 1)

    def moments(self, path: StrPath) -> Moments:
        return Moments(path, self.period, self.scorer.clips.short_side)

    def probabilities(self, moments: Moments, text: TextFeatures) -> Iterator[Tensor]:
        """Yield ``[K]`` for each moment."""
        covering: deque[tuple[range, Tensor]] = deque()
        done = 0

        def settle(until: int) -> Iterator[Tensor]:
            for moment in range(done, until):
                while moment >= covering[0][0].stop:
                    covering.popleft()
                yield torch.stack([scores for _, scores in covering]).mean(dim=0)

        for covered, scores in self._window_scores(moments, text):
            yield from settle(covered.start)
            done = covered.start
            covering.append((covered, scores))
        yield from settle(covering[-1][0].stop)

    def _window_scores(
        self, moments: Moments, text: TextFeatures
    ) -> Iterator[tuple[range, Tensor]]:
        scorer = self.scorer
        pixels = ((scorer.clips.finish(picture), times) for picture, times in moments)
        shared = sees_frames_alone(scorer.recognizer)
        shown: Iterable = self._encode_each(pixels) if shared else pixels
        items = (item for item, times in shown for _ in range(times))
        for batch in batched(_slide(items, scorer.clips.num_frames, self.hop), _WINDOWS_AT_ONCE):
            if shared:
                features = _join([window.items for window in batch])
            else:
                features = scorer.encode([torch.cat(window.items, dim=2) for window in batch])
            scores = scorer.probabilities(features, text, len(batch))
            yield from zip((window.moments for window in batch), scores, strict=True)

    def _encode_each(
        self, pixels: Iterable[tuple[Tensor, int]]
    ) -> Iterator[tuple[VideoFeatures, int]]:
        for batch in batched(pixels, _FRAMES_AT_ONCE):
            features = self.scorer.encode([torch.cat([crops for crops, _ in batch], dim=2)])
            for position, (_, times) in enumerate(batch):
                yield combine([features], itemgetter(np.s_[:, position, None])), times


def _slide(items: Iterable[object], length: int, hop: int) -> Iterator[Window]:
    """The last window ends with the video, and a video shorter than a window is stretched."""
    recent: deque[object] = deque(maxlen=length)
    count = covered = 0
    for count, item in enumerate(items, start=1):
        recent.append(item)
        if count >= length and (count - length) % hop == 0:
            covered = count
            yield Window(range(count - length, count), list(recent))
    if covered < count:
        chosen = sample_indices(len(recent), length)[0]
        yield Window(range(count - len(recent), count), [recent[index] for index in chosen])


def _join(windows: list[list[VideoFeatures]]) -> VideoFeatures:
    """Make one batch of clips from each window's single frames."""
    clips = [combine(frames, lambda *parts: torch.cat(parts, dim=1)) for frames in windows]
    return combine(clips, lambda *parts: torch.cat(parts))
