"""The neck of ``simva_residual``, which is ours and not the paper's."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.layers.running_mean import RunningMean
from mmovar.layers.word_map import WordMap
from mmovar.models.features import Batch, ClassScores, TextFeatures, VideoFeatures
from mmovar.models.necks.similarity_volume import SimilarityVolumeNeck
from mmovar.registry import MODELS

# With it, one learning rate suits the word map and the aggregator.
_WORD_MAP_GAIN = 10.0


@MODELS.register_module()
class ResidualVolumeNeck(SimilarityVolumeNeck):
    """Give a correction to each class's global logit, which starts at zero.

    Some words are closer than others to every video. A word's offset is its cosine with the
    training videos' mean patch, so it is known for any word. No class's score depends on the other
    classes, so chunks, shortlists and exports stay exact.

    Args:
        embed_dim: The recognizer supplies it, and ``patches`` too.
        patches: What the backbone's are. The mean of shares is the global cosine, so the aggregator
            sees only how they spread around it, and a learnt part of the offset is taken off the
            scores. Other patches give cosines, from which the whole offset is taken first.
        word_map: Add :class:`mmovar.layers.word_map.WordMap`'s score to each frame of the volume.
        input_gain: Brings the volume's spread near 1, for which the aggregator's weights start.
        output_gain: Adam moves a weight by about its rate in each step. Without a gain, a read-out
            that starts at zero couldn't reach a logit's size in a few hundred steps.
        offset_gain: Likewise for the weight of the offsets. With 0, none is taken off the scores.
        recompute: Save memory by running each chunk of classes again in the backward pass.
        options: The other arguments of :class:`SimilarityVolumeNeck`.
    """

    passes_on = SimilarityVolumeNeck

    def __init__(
        self,
        embed_dim: int,
        patches: str = 'tokens',
        word_map: bool = True,
        input_gain: float = 10.0,
        output_gain: float = 3.0,
        recompute: bool = True,
        offset_gain: float = 1000.0,
        **options: Any,
    ) -> None:
        super().__init__(embed_dim, recompute=recompute, **options)
        for weight in self.aggregator.head.parameters():
            nn.init.zeros_(weight)
        self.has_shares = patches == 'shares'
        self.input_gain, self.output_gain, self.offset_gain = input_gain, output_gain, offset_gain
        self.offset_weight = nn.Parameter(torch.zeros(())) if self.has_shares else None
        self.word_map = WordMap(embed_dim) if word_map else None
        self.patch, self.frame, self.word = (RunningMean(embed_dim) for _ in range(3))

    def forward(
        self, video: VideoFeatures, text: TextFeatures, batch: Batch | None = None
    ) -> ClassScores:
        """Score the classes. A training step passes its ``batch``."""
        if batch is not None and self.training:
            self.patch.record(self.compared(video).detach().mean(dim=(1, 2, 3)), batch.step_seed)
            self.frame.record(_unit(video.frames.detach()).mean(dim=1), batch.step_seed)
            self.word.record(text.embeddings, batch.step_seed)
        return super().forward(video, text, batch)

    def compared(self, video: VideoFeatures) -> Tensor:
        assert video.patches is not None
        return video.relative_to_clip(video.patches) if self.has_shares else super().compared(video)

    def guides(self, video: VideoFeatures) -> Tensor:
        return self.compared(video) if self.has_shares else super().guides(video)

    def volume(self, video: VideoFeatures, embeddings: Tensor) -> Tensor:
        """Return each patch's correction for each class, ``[B, M, T, H, W]``."""
        similarity = self.similarity(video, embeddings)
        offsets = (embeddings @ self.patch.mean)[..., None, None, None]
        centre = similarity.mean(dim=(2, 3, 4), keepdim=True) if self.has_shares else offsets
        scores = self.aggregator(self.input_gain * (similarity - centre), self.guides(video))
        scores = self.output_gain * scores.float()
        if self.offset_weight is not None:
            scores = scores - self.offset_gain * self.offset_weight * offsets
        if self.word_map is None:
            return scores
        frames = self.word_map(_unit(video.frames) - self.frame.mean, embeddings - self.word.mean)
        return scores + _WORD_MAP_GAIN * frames[..., None, None]


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float(), dim=-1)
