"""What a fit sees of videos: each window's summary and its zero-shot logits."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from math import inf
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.encoding.along import Score
from mmovar.encoding.clips import Clip
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, part_of
from mmovar.encoding.whole import LongVideo, whole_videos
from mmovar.errors import InputError, WeightsError
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads.adapted import summarise
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.finding import videos_at
from mmovar.video.source import Source

Footage = StrPath | Iterable[StrPath]
"""A video or a folder of videos, or several."""
MOST_WINDOWS = 20_000
# The cosine from which a window shows nothing that the last one didn't.
_UNCHANGED = 0.99


class Seen(NamedTuple):
    """Summaries ``[N, 2D]`` and logits ``[N, C]``, and the cause for each unreadable video."""

    summaries: Tensor
    logits: Tensor
    unreadable: dict[str, str]

    @property
    def embeddings(self) -> Tensor:
        return self.summaries.chunk(2, dim=1)[0]


def sources_in(footage: Footage, fps: float | None) -> list[Source]:
    """Return the videos that are named, and those in the folders that are."""
    names = [footage] if isinstance(footage, str | os.PathLike) else footage
    videos = [video for name in names for video in videos_at(Path(name).expanduser())]
    if not videos:
        raise InputError('The footage is an empty list. Give a folder of videos, or some videos.')
    return [Source(video, fps) for video in videos]


def read_videos(
    model: Model, text: TextFeatures, sources: Sequence[Source], progress: Progress
) -> Seen:
    """Give a row to each readable video."""
    return _read(model, text, sources, progress, lambda video, see: [video.summary(see).mean])


def read_footage(
    model: Model, text: TextFeatures, sources: Sequence[Source], progress: Progress
) -> Seen:
    """Give a row to each clip, and to each window of a long video that shows something new.

    They are thinned evenly to at most ``MOST_WINDOWS``.
    """
    seen = _read(model, text, sources, progress, _new_windows, MOST_WINDOWS)
    if not len(seen.logits):
        example = ': '.join(next(iter(seen.unreadable.items())))
        raise InputError(f'None of the footage can be read. {example}')
    return seen


def _new_windows(video: LongVideo, see: Score) -> Iterator[Tensor]:
    last, size = None, video.tracker.model.neutral.embeddings.shape[1]
    for _, regions in video.tracker.windows(video.source, see, video.progress):
        row = regions.mean(dim=0)
        if last is None or F.cosine_similarity(row[:size], last[:size], dim=0) < _UNCHANGED:
            yield (last := row)


def _read(
    model: Model,
    text: TextFeatures,
    sources: Sequence[Source],
    progress: Progress,
    rows_of: Callable[[LongVideo, Score], Iterable[Tensor]],
    most: float = inf,
) -> Seen:
    def see(features: VideoFeatures) -> Tensor:
        # Prediction averages the probabilities of views and of windows.
        shares = model.recognizer.head(features, text).cpu().double().softmax(dim=1)
        return model.pooled(torch.cat([summarise(features).cpu(), shares], dim=1), features)

    rows, unreadable, numbers, stride = list[Tensor](), dict[str, str](), count(), 1
    for done, (source, video) in enumerate(whole_videos(model, sources, stored=True)):
        show = part_of(progress, done, len(sources))
        show(0)
        try:
            if isinstance(video, VideoError):
                raise video
            if isinstance(video, Clip):
                own = [see(video.features()).mean(dim=0)]
            else:
                own = list(rows_of(video._replace(progress=show), see))
        except VideoError as error:
            unreadable[source.name] = error.cause
            continue
        rows += [row for row in own if next(numbers) % stride == 0]
        while len(rows) > most:
            rows, stride = rows[::2], 2 * stride
    classes, size = text.embeddings.shape
    table = torch.stack(rows) if rows else torch.empty(0, 2 * size + classes)
    summaries, logits = table[:, :-classes].float(), table[:, -classes:].log().float()
    if not logits.isfinite().all():
        raise WeightsError("The model's scores are not finite. Use another checkpoint.")
    return Seen(summaries, logits, unreadable)
