"""A model's features of many videos, each encoded once and then read from the store."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from torch import Tensor

from mmovar.features.identity import video_digest
from mmovar.features.store import check_room
from mmovar.inference.scorer import Scorer
from mmovar.inference.storing_encoder import BATCH_SIZE, Arrays, StoringEncoder, as_tensors
from mmovar.inference.streams import map_ahead
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.batches import features_by_name
from mmovar.video import VideoError
from mmovar.video.files import StrPath

Progress = Callable[[int], AbstractContextManager[Callable[[float], None]]]
"""Given a total, it opens a display, which is then told the number done."""


def stored_features(
    scorer: Scorer,
    videos: Sequence[StrPath],
    request: FeatureRequest | None = None,
    progress: Progress | None = None,
) -> Iterator[VideoFeatures | VideoError]:
    """Yield each video's features in order, with a clip for each view. A bad file yields its error.

    Args:
        scorer: The model. The features are on its device.
        videos: Files, folders of frames or segments.
        request: By default, what the model's neck and head need.
        progress: Shows the encoding, if there is any to do.
    """
    stored = StoredVideos(scorer, videos, request)
    encoder, missing, total = stored.encoder, stored.missing, len(stored.missing)
    results = encoder.store(stored.fetch(), stored.shelves)
    with progress(total) if progress and missing else nullcontext() as show:
        for (video, name), result in zip(stored.entries, results, strict=True):
            if show and (name or video) in missing:
                missing.remove(name or video)
                show(total - len(missing))
            if isinstance(result, VideoError):
                yield result
            else:
                yield features_by_name(as_tensors(result, encoder.device))


class StoredVideos:
    """Videos beside their shelves. Those that are missing must fit on the disk.

    Args:
        order: The order of the frames, on shelves that keep only the first few.

    Attributes:
        entries: Each video's path, and its name on the shelves.
    """

    def __init__(
        self,
        scorer: Scorer,
        videos: Sequence[StrPath],
        request: FeatureRequest | None = None,
        order: Sequence[int] = (),
    ) -> None:
        self._clips = clips = scorer.clips
        example = clips.read(np.zeros((1, 256, 256, 3), np.uint8))
        self.encoder = StoringEncoder(scorer.recognizer, example.shape, request)
        view = 'test view, as far as answers needed' if order else 'test view'
        self.shelves = self.encoder.shelves([*clips.transforms, *order], view)
        self.entries = [(os.fspath(video), video_digest(video)) for video in videos]
        self.missing = {name or path for path, name in self.entries if not self.shelves.has(name)}
        check_room(len(self.missing) * self.encoder.bytes_per_video)

    def fetch(self) -> Iterator[tuple[str | None, Arrays | Tensor | VideoError]]:
        """Yield each video's name, with its stored features or else its pixels."""

        def one(entry: tuple[str, str | None]) -> tuple[str | None, Arrays | Tensor | VideoError]:
            video, name = entry
            try:
                return name, self.shelves.read(name) or self._clips.read(video)
            except VideoError as error:
                return name, VideoError(video, error.cause)

        return map_ahead(one, self.entries, ahead=BATCH_SIZE)
