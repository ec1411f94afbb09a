"""A whole source as one clip: the frames that a model's pipeline chooses."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from torch import Tensor

from mmovar.encoding.early_exit import LEAD, nearest_seen, until_sure
from mmovar.encoding.encoder import Encoder, Entry
from mmovar.encoding.track import FeatureTrack, Frames, Place
from mmovar.models import FeatureRequest, TextFeatures, VideoFeatures


class Clip:
    """It is decoded, and each of its T frames is encoded, only when that is first needed.

    Args:
        read: Gives uint8 ``[views, 3, T, height, width]``.
        entry: What is known already, and where to keep the rest.
        request: By default, what the neck and the head need.
    """

    def __init__(
        self,
        encoder: Encoder,
        read: Callable[[], Tensor],
        length: int,
        entry: Entry | None = None,
        request: FeatureRequest | None = None,
    ) -> None:
        self.encoder, self.pixels, self.length = encoder, cache(read), length
        self.entry, self.request = entry or Entry(), request

    def frames(self, times: Iterable[int] | None = None) -> list[Frames]:
        """Return the frames of those numbers, or else all, as the backbone sees them."""
        if not self.encoder.sees_frames_alone:
            return [Frames(Place(tuple(range(self.length))), self.pixels)]

        def frame(time: int) -> Frames:
            return Frames(Place((time,)), lambda: self.pixels()[:, :, time, None])

        return [frame(time) for time in (range(self.length) if times is None else times)]

    def lacks(self, times: Iterable[int] | None = None) -> bool:
        return any(place not in self.entry for place, _ in self.frames(times))

    def features(self, times: Sequence[int] | None = None) -> VideoFeatures:
        """Return the features of those frames, or else of all, with a clip for each view."""
        encode_together([self], times)
        return FeatureTrack((place, self.entry[place]) for place, _ in self.frames(times)).as_clip()


def from_fewest(clip: Clip, count: int) -> VideoFeatures:
    """Encode so many frames. Each other takes the features of the nearest."""
    return clip.features(nearest_seen(clip.length, count))


def exit_early(
    clip: Clip, text: TextFeatures, fewest: int, lead: float = LEAD
) -> tuple[int, Tensor]:
    """Return the frames that settle the best label, and their logits."""
    score = clip.encoder.recognizer.score
    return until_sure(
        lambda n: score(from_fewest(clip, n), text).detach(), clip.length, fewest, lead
    )


def encode_together(clips: Sequence[Clip], times: Sequence[int] | None = None) -> None:
    """Encode and store what clips of one encoder lack, in one batch."""
    if wanted := [(clip.entry, frames) for clip in clips for frames in clip.frames(times)]:
        clips[0].encoder.complete(wanted, clips[0].request)
    for clip in clips:
        clip.entry.save()
