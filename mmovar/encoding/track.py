"""Pixels and features, with their place in a video."""

from collections import UserList
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmovar.encoding.regions import Box
from mmovar.models import VideoFeatures
from mmovar.models.batches import features_by_name, named_features


class Place(NamedTuple):
    """Some frames of a source, and the time that they stand for.

    Attributes:
        frames: Their numbers. A test view, which has no time, numbers its own from 0.
        start: In seconds, as is ``end``.
        shot: How many cuts came before.
        moments: How many equal parts of the time they fill.
        moving: Where the region that follows motion is, in the last of them.
    """

    frames: tuple[int, ...]
    start: float = 0.0
    end: float = 0.0
    shot: int = 0
    moments: int = 1
    moving: Box | None = None


class Frames(NamedTuple):
    """What a backbone sees at once: one frame, or a clip if it mixes frames.

    ``pixels`` gives uint8 ``[views, 3, frames, height, width]``, and is called only if the features
    aren't known.
    """

    place: Place
    pixels: Callable[[], Tensor]


class FeatureTrack(UserList[tuple[Place, VideoFeatures]]):
    """The features of one source's :class:`Frames`, in the order of time."""

    def as_clip(self) -> VideoFeatures:
        """Join them along time, as one clip for each view."""
        return joined([features for _, features in self], dim=1)


def joined(features: Sequence[VideoFeatures], dim: int = 0) -> VideoFeatures:
    """Join the features of several clips, or with ``dim=1`` those of several times."""
    named = [named_features(each) for each in features]
    return features_by_name(
        {key: torch.cat([each[key] for each in named], dim) for key in named[0]}
    )


def each_part(features: VideoFeatures, change: Callable[[Tensor], Tensor]) -> VideoFeatures:
    """Pass each part, such as ``frames``, through ``change``."""
    return features_by_name({key: change(part) for key, part in named_features(features).items()})
