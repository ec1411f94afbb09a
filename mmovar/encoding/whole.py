"""A whole video of any length: a short one as one clip, and a long one in windows."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from mmovar.encoding.along import Tracker
from mmovar.encoding.clips import Clip
from mmovar.encoding.lengths import is_long
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments
from mmovar.encoding.streams import Progress, quietly
from mmovar.models import VideoFeatures
from mmovar.video import VideoError
from mmovar.video.source import Source

_WINDOW = 4.0


class Summary(NamedTuple):
    """Values' mean over a video's time, their highest, and the window ``[..., 2]`` that has it."""

    mean: Tensor
    highest: Tensor
    when: Tensor


class LongVideo(NamedTuple):
    tracker: Tracker
    source: Source
    progress: Progress = quietly

    def summary(self, score: Callable[[VideoFeatures], Tensor]) -> Summary:
        """Sum up what ``score`` makes of each window, in flat memory."""
        weight, mean, highest, when = 0, torch.zeros(()), torch.tensor(-torch.inf), torch.zeros(2)
        for place, regions in self.tracker.windows(self.source, score, self.progress):
            values = regions.mean(dim=0)
            weight += place.moments
            mean = mean + (values - mean) * place.moments / weight
            span = torch.tensor([place.start, place.end], dtype=torch.float64)
            when = torch.where((values > highest)[..., None], span, when)
            highest = torch.maximum(highest, values)
        return Summary(mean, highest, when)


def whole_tracker(model: Model, window: float | None = None, folder: Path | None = None) -> Tracker:
    """Return a tracker whose windows follow one another, and end at cuts."""
    view, own = model.preprocessor, model.detector and model.detector.window
    seconds = Fraction(own or window or view.seconds or _WINDOW).limit_denominator(10**6)
    length = view.num_frames
    # A detector answers for a window's last moment, so its windows slide.
    moments = Moments(seconds / length, True, model.fast, length, 1 if own else length)
    return Tracker(model, moments, folder)


def whole_videos(
    model: Model, sources: Iterable[Source], stored: bool = False, batch_size: int = 4
) -> Iterator[tuple[Source, Clip | LongVideo | VideoError]]:
    """Yield each source with what to score, in order. The arguments are :meth:`Model.clips`'s."""
    ahead, behind = tee((source, model.detector or is_long(source)) for source in sources)
    clips = model.clips((source for source, long in ahead if not long), stored, batch_size)
    tracker = cache(partial(whole_tracker, model))
    for source, long in behind:
        yield source, LongVideo(tracker(), source) if long else next(clips)
