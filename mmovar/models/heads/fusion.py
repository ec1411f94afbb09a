"""The head of X-CLIP and A5."""

from dataclasses import replace
from typing import ClassVar

from torch import Tensor

from mmovar.errors import InputError
from mmovar.layers.frame_fusion import FrameFusion
from mmovar.models.features import ClassScores, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead
from mmovar.registry import MODELS


@MODELS.register_module()
class FusionHead(CosineHead):
    """Pass the frames through transformer blocks over time, and score their mean by its cosine.

    Args:
        embed_dim: The recognizer supplies it.
        num_frames: The length of the position embedding, and so of every clip.
        temperature: What divides the cosine, in place of CLIP's scale.
        depth: As for :class:`mmovar.layers.frame_fusion.FrameFusion`. So are ``heads``,
            ``residual`` and ``small``.
    """

    follows: ClassVar = dict(num_frames='num_frames')

    def __init__(
        self,
        embed_dim: int,
        num_frames: int,
        temperature: float | None = None,
        depth: int = 1,
        heads: int | None = None,
        residual: bool = True,
        small: bool = True,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(label_smoothing=label_smoothing)
        self.fusion = FrameFusion(embed_dim, num_frames, depth, heads, residual, small)
        self.temperature = temperature

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return logits ``[B, K]``."""
        given, expected = video.frames.shape[1], self.fusion.positions.shape[0]
        if given != expected:
            raise InputError(
                f'The clips have {given} frames, but this head takes {expected}. '
                "Give the head the pipeline's num_frames."
            )
        cosines = text.cosines(replace(video, frames=self.fusion(video.frames)).clip)
        return cosines / self.temperature if self.temperature else text.logit_scale * cosines
