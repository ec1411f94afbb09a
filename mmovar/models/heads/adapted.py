"""The head that ``mmovar adapt`` fits."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.catalog.names import NameIndex
from mmovar.layers.precision import without_autocast
from mmovar.models.features import Abilities, ClassScores, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead
from mmovar.registry import MODELS

SAME_WORDS = 0.999
"""The cosine above which two embeddings are of the same words, with room for half precision."""


def summarise(video: VideoFeatures) -> Tensor:
    """Return what each clip shows and how that changes, side by side as ``[B, 2D]``.

    The change is the frames' trend over time, so playing a clip backwards negates it.
    """
    frames = F.normalize(video.frames.float(), dim=-1)
    count = frames.shape[1]
    times = (2 * torch.arange(count, device=frames.device) + 1) / count - 1
    return torch.cat([video.clip, (times[:, None] * frames).mean(dim=1)], dim=1)


@MODELS.register_module()
class AdaptedHead(CosineHead):
    """Score the classes that it was fitted on by a corrected cosine, and other words as before.

    It knows a class by its embedding, so it takes labels as any other head does, in ONNX too, and
    no label's logit depends on which others are given.

    Args:
        embed_dim: The recognizer supplies it.
        classes: The names of the C classes.
        words: What each meant in the fit. By default, its name.
        average: As for :class:`CosineHead`.

    Attributes:
        anchors: The classes' embeddings in the fit, ``[C, D]``.
        trust: The factor of the zero-shot logits.
        weight: The correction's, ``[C, 2D]``.
        bias: The correction's, ``[C]``.
    """

    abilities = Abilities(is_cosine=True, fewest_frames=2)  # Change takes two frames to see.
    anchors: Tensor
    trust: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self,
        embed_dim: int,
        classes: Sequence[str],
        words: Sequence[str] | None = None,
        average: str = 'embeddings',
    ) -> None:
        super().__init__(average)
        self._by_words, self._by_name = NameIndex(words or classes), NameIndex(classes)
        self.register_buffer('anchors', torch.zeros(len(classes), embed_dim))
        self.register_buffer('trust', torch.ones(()))
        self.register_buffer('weight', torch.zeros(len(classes), 2 * embed_dim))
        self.register_buffer('bias', torch.zeros(len(classes)))

    def recognise(self, labels: Sequence[str], text: TextFeatures) -> TextFeatures:
        """Give a class's anchor to the label that spells its words or its name, in any prompt."""
        embeddings = text.embeddings.clone()
        for index in (self._by_name, self._by_words):
            for row, label in enumerate(labels):
                if (position := index.find(label)) is not None:
                    embeddings[row] = self.anchors[position]
        return replace(text, embeddings=embeddings)

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return logits ``[B, K]``."""
        zero_shot = super().forward(video, replace(text, embeddings=self.anchors))
        adapted = self.trust * zero_shot + F.linear(summarise(video), self.weight, self.bias)
        # The fit leaves their common level open. At this one, new words win just when they did.
        adapted = adapted - adapted.amax(dim=1, keepdim=True) + zero_shot.amax(dim=1, keepdim=True)
        with without_autocast(adapted.device):
            likeness, nearest = (text.embeddings.float() @ self.anchors.T).max(dim=1)
        known = adapted.index_select(1, nearest)
        return torch.where(likeness > SAME_WORDS, known, super().forward(video, text))
