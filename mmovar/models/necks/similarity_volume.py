"""SimVA's neck."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.layers import VolumeAggregator
from mmovar.models.features import Batch, ClassScores, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.necks.class_sampling import with_left_out_last
from mmovar.models.parts import build_part
from mmovar.registry import MODELS

# In testing, no more classes than this have a volume at one time.
_CLASSES_AT_ONCE = 256


@MODELS.register_module()
class SimilarityVolumeNeck(nn.Module):
    """Compare every patch with each class, aggregate that volume, and pool it to a logit.

    Args:
        embed_dim: The recognizer supplies it, and the backbone's ``patches`` too.
        sampler: Chooses the classes in training. By default, all.
        shortlist: Chooses the classes in testing. By default, all.
        recompute: Save memory by running each chunk of classes again in the backward pass.
        aggregator: The other arguments of :class:`mmovar.layers.VolumeAggregator`.
    """

    request = FeatureRequest(patches=True)
    passes_on: ClassVar[type] = VolumeAggregator

    def __init__(
        self,
        embed_dim: int,
        sampler: Mapping[str, Any] | None = None,
        shortlist: Mapping[str, Any] | None = None,
        recompute: bool = True,
        patches: str = 'tokens',
        **aggregator: Any,
    ) -> None:
        super().__init__()
        self.sampler = build_part(sampler) if sampler else None
        self.shortlist = build_part(shortlist) if shortlist else None
        self.aggregator = VolumeAggregator(embed_dim, recompute=recompute, **aggregator)
        if patches == 'shares':  # Any loader then refuses the weights of a neck for other patches.
            self.register_buffer('reads_shares', torch.ones(()))

    def forward(
        self, video: VideoFeatures, text: TextFeatures, batch: Batch | None = None
    ) -> ClassScores:
        """Score the classes. A training step passes its ``batch``."""
        # A shortlist's length depends on the data, which an exported graph's can't.
        if batch is None and (self.shortlist is None or torch.compiler.is_exporting()):
            return ClassScores(self._logits_in_blocks(video, text.embeddings))
        prior = text.cosines(video.clip).detach()
        if batch is None:
            assert video.patches is not None
            clips = map(VideoFeatures, video.frames.split(1), video.patches.split(1))
            pairs = zip(clips, prior, strict=True)
            return ClassScores(torch.stack([self._shortlisted(*pair, text) for pair in pairs]))
        classes = self.sampler(prior, batch.targets, batch.seeds) if self.sampler else None
        embeddings = text.embeddings if classes is None else F.embedding(classes, text.embeddings)
        return ClassScores(self._logits(video, embeddings), classes)

    def compared(self, video: VideoFeatures) -> Tensor:
        """Return the vectors ``[B, T, H, W, D]`` that are compared with words: unit patches."""
        assert video.patches is not None
        return F.normalize(video.patches.float(), dim=-1)

    def guides(self, video: VideoFeatures) -> Tensor:
        """Return those in which motion modulation looks for change."""
        assert video.patches is not None
        return video.patches

    def similarity(self, video: VideoFeatures, embeddings: Tensor) -> Tensor:
        """Return ``[B, M, T, H, W]`` for ``[M, D]`` or ``[B, M, D]`` classes (Eq. 1)."""
        patches = self.compared(video)
        products = embeddings @ patches.flatten(1, 3).transpose(1, 2)
        return products.unflatten(2, patches.shape[1:4])

    def volume(self, video: VideoFeatures, embeddings: Tensor) -> Tensor:
        """Return each patch's score for each class, ``[B, M, T, H, W]``."""
        return self.aggregator(self.similarity(video, embeddings), self.guides(video)).float()

    def _logits(self, video: VideoFeatures, embeddings: Tensor) -> Tensor:
        """Return logits ``[B, M]`` (Eq. 7)."""
        return self.volume(video, embeddings).mean(dim=(2, 3, 4))

    def _logits_in_blocks(self, video: VideoFeatures, embeddings: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # An exported loop would fix the number of classes.
            return self._logits(video, embeddings)
        # Small results kept between the volumes would fragment the heap.
        logits = embeddings.new_empty(len(video.frames), len(embeddings))
        for start in range(0, len(embeddings), _CLASSES_AT_ONCE):
            block = slice(start, start + _CLASSES_AT_ONCE)
            logits[:, block] = self._logits(video, embeddings[block])
        return logits

    def _shortlisted(self, clip: VideoFeatures, prior: Tensor, text: TextFeatures) -> Tensor:
        """Return one clip's logits ``[K]``. Classes left out rank last, in the prior's order."""
        assert self.shortlist is not None
        classes = self.shortlist(text.logit_scale * prior)
        scored = self._logits_in_blocks(clip, text.embeddings[classes])[0]
        return with_left_out_last(scored, classes, prior)
