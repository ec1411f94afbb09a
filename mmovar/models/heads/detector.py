"""The head that ``mmovar adapt --events`` fits."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.models.features import Abilities, TextFeatures, VideoFeatures
from mmovar.models.heads.adapted import AdaptedHead
from mmovar.registry import MODELS

SCENES = 64
THRESHOLD = 0.9
"""The score that starts an event of a label which words alone judge."""


def latest(video: VideoFeatures) -> Tensor:
    """Return what each window shows, and how its last frame differs from the rest, ``[B, 2D]``."""
    frames = F.normalize(video.frames.float(), dim=-1)
    return torch.cat([frames.mean(dim=1), frames[:, -1] - frames[:, :-1].mean(dim=1)], dim=1)


@MODELS.register_module()
class DetectorHead(AdaptedHead):
    """Give each class its log odds of happening at a window's end. Other words score as before.

    A fit's threshold means nothing in another room. So it answers only in scenes like those that it
    was fitted on, and elsewhere the words do, moved so that their threshold is the fit's.

    Args:
        embed_dim: The recognizer supplies it.
        classes: As for :class:`AdaptedHead`, like ``words`` and ``average``.
        thresholds: For each class, the score that raises an alarm.
        window: The seconds that it looks back.
        num_frames: The frames that it takes from those.

    Attributes:
        scenes: Unit vectors ``[SCENES, D]`` that stand for the footage of the fit.
        nearness: The cosine to one of them from which a window is familiar.
    """

    abilities = Abilities(is_cosine=True)
    scenes: Tensor
    nearness: Tensor
    _shifts: Tensor

    def __init__(
        self,
        embed_dim: int,
        classes: Sequence[str],
        thresholds: Sequence[float],
        window: float,
        num_frames: int,
        words: Sequence[str] | None = None,
        average: str = 'embeddings',
    ) -> None:
        super().__init__(embed_dim, classes, words, average)
        self.thresholds, self.window, self.num_frames = tuple(thresholds), window, num_frames
        self.register_buffer('scenes', torch.zeros(SCENES, embed_dim))
        self.register_buffer('nearness', torch.zeros(()))
        shifts = torch.tensor(thresholds).logit(1e-7) - torch.tensor(THRESHOLD).logit()
        self.register_buffer('_shifts', shifts, persistent=False)

    def is_familiar(self, video: VideoFeatures) -> Tensor:
        """Return ``[B, 1]``."""
        shown = F.normalize(latest(video).chunk(2, dim=1)[0], dim=1)
        return (shown @ self.scenes.T).amax(dim=1, keepdim=True) >= self.nearness

    def with_own_odds(
        self, video: VideoFeatures, text: TextFeatures, odds: Tensor, background: Sequence[int]
    ) -> Tensor:
        """The fit has seen the background, so no words contest a class."""
        is_known, nearest = self._classes_of(text)
        fitted, by_words = self._adapted(video, text)[:, nearest], odds + self._shifts[nearest]
        return torch.where(is_known, torch.where(self.is_familiar(video), fitted, by_words), odds)

    def threshold_of(self, label: str) -> float | None:
        position = self._find(label)
        return None if position is None else self.thresholds[position]

    def _adapted(self, video: VideoFeatures, text: TextFeatures) -> Tensor:
        return F.linear(latest(video), self.weight, self.bias)
