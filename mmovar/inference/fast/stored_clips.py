"""Features of many videos for some texts. Only the frames that were needed are stored."""

from collections.abc import Iterator, Sequence
from functools import partial

from torch import Tensor

from mmovar.inference.fast.settling import GradualClip, order_of
from mmovar.inference.scorer import Scorer
from mmovar.inference.stored_features import StoredVideos, stored_features
from mmovar.inference.storing_encoder import Arrays, as_tensors, compact
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.batches import features_by_name, named_features
from mmovar.video import VideoError
from mmovar.video.files import StrPath


def features_for_texts(
    scorer: Scorer, videos: Sequence[StrPath], texts: Sequence[TextFeatures]
) -> Iterator[list[VideoFeatures] | VideoError]:
    """Yield for each video what ``scorer.for_any_text`` gives with each text, or else its error."""
    if scorer.stops_early:
        return _gradually(scorer, videos, texts)
    whole = stored_features(scorer, videos)
    return (each if isinstance(each, VideoError) else [each] * len(texts) for each in whole)


def _gradually(
    scorer: Scorer, videos: Sequence[StrPath], texts: Sequence[TextFeatures]
) -> Iterator[list[VideoFeatures] | VideoError]:
    frames = scorer.clips.num_frames
    stored = StoredVideos(scorer, videos, order=order_of(frames))

    def settle(video: StrPath, name: str | None, found: Arrays | Tensor) -> list[VideoFeatures]:
        if isinstance(found, Tensor):
            clip = GradualClip(scorer.recognizer, frames, found)
        else:
            read = partial(scorer.clips.read, video)
            clip = GradualClip(scorer.recognizer, frames, read, _common_frames(found))
        before = clip.seen
        features: list[VideoFeatures] = [clip.features_for(text) for text in texts]
        if clip.seen is not None and clip.seen is not before:
            named = named_features(clip.seen).items()
            stored.shelves.write(name, {key: compact(key, each).numpy() for key, each in named})
        return features

    for video, (name, found) in zip(videos, stored.fetch(), strict=True):
        try:
            yield found if isinstance(found, VideoError) else settle(video, name, found)
        except VideoError as error:
            yield error


def _common_frames(arrays: Arrays) -> VideoFeatures:
    """A run that was killed between two features has left one with more frames."""
    count = min(array.shape[1] for array in arrays.values())
    return features_by_name({name: each[:, :count] for name, each in as_tensors(arrays).items()})
