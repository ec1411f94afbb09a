"""The stored features of labelled clips, all of which must be readable."""

from collections.abc import Iterable

from mmovar import Predictor
from mmovar.encoding.clips import Clip
from mmovar.encoding.track import joined
from mmovar.models import VideoFeatures
from mmovar.video import VideoError
from mmovar.video.source import Source


def stored_clips(predictor: Predictor, files: Iterable[str]) -> list[Clip]:
    clips = []
    for clip in predictor.clips(map(Source, files), stored=True):
        if isinstance(clip, VideoError):
            raise clip
        clips.append(clip)
    return clips


def stored_features(predictor: Predictor, files: Iterable[str]) -> VideoFeatures:
    return joined([clip.features() for clip in stored_clips(predictor, files)])
