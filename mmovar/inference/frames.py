"""Encode a frame once, however many clips show it, where the backbone sees frames alone."""

from collections.abc import Callable, Sequence

import torch
from einops import rearrange
from torch import Tensor

from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.batches import features_by_name, named_features
from mmovar.models.recognizers import OpenVocabRecognizer


def encode_videos(
    recognizer: OpenVocabRecognizer, videos: Sequence[Tensor], request: FeatureRequest | None = None
) -> VideoFeatures:
    """Encode videos of uint8 ``[views, 3, T, height, width]``, one clip for each view."""

    def encode(pixels: Sequence[Tensor]) -> VideoFeatures:
        batch = recognizer.data_preprocessor(dict(inputs=list(pixels), data_samples=None))
        return recognizer.encode(batch['inputs'], request or recognizer.request)

    if not sees_frames_alone(recognizer):
        return encode(videos)
    distinct, places = _distinct_frames(torch.cat(list(videos)))
    return combine([encode([distinct])], lambda part: part[0, places])


def sees_frames_alone(recognizer: OpenVocabRecognizer) -> bool:
    return getattr(recognizer.backbone, 'sees_frames_alone', False)


def combine(features: Sequence[VideoFeatures], how: Callable[..., Tensor]) -> VideoFeatures:
    """Make each part, such as ``frames``, by handing ``how`` that part of all the features."""
    named = [named_features(each) for each in features]
    return features_by_name({name: how(*(each[name] for each in named)) for name in named[0]})


def _distinct_frames(clips: Tensor) -> tuple[Tensor, Tensor]:
    """Split clips ``[B, 3, T, h, w]`` into one clip of the distinct frames, and places ``[B, T]``.

    Pixels are compared, and not frame numbers, since a frame's crops differ.
    """
    frames = rearrange(clips, 'b c t h w -> (b t) c h w')
    first_rows: dict[bytes, int] = {}
    rows = [first_rows.setdefault(frame.numpy().tobytes(), n) for n, frame in enumerate(frames)]
    kept, places = torch.tensor(rows).unique(return_inverse=True)
    return rearrange(frames[kept], 't c h w -> 1 c t h w'), places.view(len(clips), -1)
