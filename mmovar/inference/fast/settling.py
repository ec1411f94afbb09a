"""Encode a clip's frames one by one, until more of them would hardly change the best label."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from mmovar.inference.frames import combine, encode_videos, sees_frames_alone
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads import CosineHead, ResidualVolumeHead
from mmovar.models.heads.adapted import AdaptedHead
from mmovar.models.recognizers import OpenVocabRecognizer

LEAD = 1.75
"""The lead in logits that settles an answer after one frame. See benchmarks/settling.py."""
# However close the call, it ends at half of the frames, or at this many. More only toss it again.
_ENOUGH_FRAMES = 4

# Heads that follow the frames' mean. Those that correct it by motion need two frames to see any.
_FEWEST_FRAMES = {CosineHead: 1, AdaptedHead: 2, ResidualVolumeHead: 2}


def averages_frames(recognizer: OpenVocabRecognizer) -> bool:
    """Whether some of a clip's frames give an estimate of what all would."""
    alone = sees_frames_alone(recognizer) and not recognizer.text_follows_video
    return alone and type(recognizer.head) in _FEWEST_FRAMES


@cache
def order_of(num_frames: int) -> tuple[int, ...]:
    """Start at one quarter and three quarters of a clip, and keep halving the gaps."""
    places, gap = [0.25], 0.5
    while len(places) < 2 * num_frames:
        places += [(place + gap) % 1 for place in places]
        gap /= 2
    return tuple(dict.fromkeys(int(place * num_frames) for place in places))


@dataclass(kw_only=True)
class Settled(VideoFeatures):
    """Features that are good for one text, with their logits, which a neck is slow to give again.

    Attributes:
        frames_seen: How many of the T frames were encoded for it.
    """

    text: TextFeatures
    logits: Tensor
    frames_seen: int


class GradualClip:
    """A video's views, whose frames are encoded as answers need them.

    Args:
        recognizer: One that :func:`averages_frames`.
        num_frames: T.
        pixels: uint8 ``[views, 3, T, height, width]``, or a function that reads them.
        seen: The features of the first few frames of :func:`order_of`, if any are known.
    """

    def __init__(
        self,
        recognizer: OpenVocabRecognizer,
        num_frames: int,
        pixels: Tensor | Callable[[], Tensor],
        seen: VideoFeatures | None = None,
    ) -> None:
        self._recognizer, self._order, self._pixels = recognizer, order_of(num_frames), pixels
        self.seen = seen

    @torch.inference_mode()
    def features_for(self, text: TextFeatures, lead: float = LEAD) -> Settled:
        """Add frames until the best label leads the next by enough, whatever else has been seen."""
        total = len(self._order)
        if len(text.embeddings) == 1:  # Then the score itself is the answer.
            fewest = most = total
        else:
            most = min(max(total // 2, _ENOUGH_FRAMES), total)
            fewest = min(_FEWEST_FRAMES[type(self._recognizer.head)], most)
        for count in range(fewest, most + 1):
            features = self.first(count)
            logits = self._recognizer.score(features, text)
            # This is how the error of a sample's mean shrinks, drawn without replacement.
            if count < most and _lead(logits) > lead * math.sqrt((total / count - 1) / (total - 1)):
                break
        return Settled(**vars(features), text=text, logits=logits, frames_seen=count)

    @torch.inference_mode()
    def first(self, count: int) -> VideoFeatures:
        """Return features of T frames, where each is the nearest of the first ``count``."""
        known = self._order[:count]
        seen = self._including(known)
        distances = torch.arange(len(self._order))[:, None] - torch.tensor(known)
        nearest = distances.abs().argmin(dim=1)
        return combine([seen], lambda part: part[:, nearest])

    def _including(self, frames: tuple[int, ...]) -> VideoFeatures:
        parts = [self.seen] if self.seen else []
        if missing := list(frames[sum(part.frames.shape[1] for part in parts) :]):
            if not isinstance(self._pixels, Tensor):
                self._pixels = self._pixels()
            parts.append(encode_videos(self._recognizer, [self._pixels[:, :, missing]]))
            self.seen = combine(parts, lambda *each: torch.cat(each, dim=1))
        assert self.seen is not None
        return self.seen


def _lead(logits: Tensor) -> float:
    best, second = logits.mean(dim=0).topk(2).values
    return float(best - second)
