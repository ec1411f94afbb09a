"""SimVA's head."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.features import Batch, ClassScores, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead, hit_rate
from mmovar.registry import MODELS


@MODELS.register_module()
class VolumeHead(nn.Module):
    """Train the neck's scores and the global cosine together (SimVA, Eq. 8).

    Args:
        predict_with: ``'volume'`` for the neck's scores, ``'global'`` for the cosine, or ``'sum'``.
        label_smoothing: As in PyTorch's cross-entropy, for both losses.
    """

    uses_neck = True

    def __init__(self, predict_with: str = 'volume', label_smoothing: float = 0.0) -> None:
        super().__init__()
        if predict_with not in ('volume', 'global', 'sum'):
            raise InputError(f"predict_with is {predict_with!r}; use 'volume', 'global' or 'sum'.")
        self.predict_with = predict_with
        self.cosine = CosineHead(label_smoothing=label_smoothing)

    def forward(self, video: VideoFeatures, text: TextFeatures, scores: ClassScores) -> Tensor:
        """Return logits ``[B, K]``."""
        return self.readings(video, text, scores)[self.predict_with]

    def readings(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores
    ) -> dict[str, Tensor]:
        """Return the logits ``[B, K]`` of each way to predict, which a test reports together."""
        cosine = self.cosine(video, text)
        return {'volume': scores.logits, 'global': cosine, 'sum': cosine + scores.logits}

    def loss(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores, batch: Batch
    ) -> dict[str, Tensor]:
        targets = batch.targets
        if scores.classes is not None:
            targets = targets.gather(1, scores.classes)
        prior = self.cosine(video, text).detach()
        return {
            'loss_volume': F.cross_entropy(
                scores.logits, targets, label_smoothing=self.cosine.label_smoothing
            ),
            'volume_acc': hit_rate(scores.logits, targets),
            **self.cosine.loss(video, text, None, batch),
            'prior_recall': hit_rate(prior, batch.targets, top=targets.shape[1]),
        }
