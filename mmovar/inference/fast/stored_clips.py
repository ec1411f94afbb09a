"""Features of many videos for some texts. Only the frames that were needed are stored."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from torch import Tensor

from mmovar.features.identity import video_digest
from mmovar.inference.fast.settling import GradualClip, order_of
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import stored_features
from mmovar.inference.storing_encoder import Arrays, StoringEncoder, as_tensors, compact
from mmovar.inference.streams import map_ahead
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.batches import features_by_name, named_features
from mmovar.video import VideoError
from mmovar.video.files import StrPath


def features_for_texts(
    scorer: Scorer, videos: Sequence[StrPath], texts: Sequence[TextFeatures]
) -> Iterator[list[VideoFeatures] | VideoError]:
    """Yield for each video what ``scorer.encode`` gives with each text, or else its error."""
    if scorer.stops_early:
        return _gradually(scorer, [os.fspath(video) for video in videos], texts)
    whole = stored_features(scorer, videos)
    return (each if isinstance(each, VideoError) else [each] * len(texts) for each in whole)


def _gradually(
    scorer: Scorer, videos: list[str], texts: Sequence[TextFeatures]
) -> Iterator[list[VideoFeatures] | VideoError]:
    clips = scorer.clips
    example = clips.read(np.zeros((1, 256, 256, 3), np.uint8))
    shelves = StoringEncoder(scorer.recognizer, example.shape).shelves(
        [*clips.transforms, order_of(clips.num_frames)], 'test view, as far as answers needed'
    )

    def fetch(video: str) -> tuple[str | None, Arrays | Tensor | VideoError]:
        name = video_digest(video)
        try:
            arrays = shelves.read(name)
            # A run that was killed between two features leaves them with different frames.
            is_whole = arrays and len({array.shape[1] for array in arrays.values()}) == 1
            return name, arrays if arrays and is_whole else clips.read(video)
        except VideoError as error:
            return name, VideoError(video, error.cause)

    for video, (name, found) in zip(videos, map_ahead(fetch, videos, ahead=1), strict=True):
        if isinstance(found, VideoError):
            yield found
            continue
        if isinstance(found, Tensor):
            clip = GradualClip(scorer.recognizer, clips.num_frames, found)
        else:
            seen = features_by_name(as_tensors(found))
            clip = GradualClip(
                scorer.recognizer, clips.num_frames, partial(clips.read, video), seen
            )
        before = clip.seen
        features = [clip.features_for(text) for text in texts]
        if clip.seen is not None and clip.seen is not before:
            named = named_features(clip.seen).items()
            shelves.write(name, {key: compact(key, feature).numpy() for key, feature in named})
        yield features
