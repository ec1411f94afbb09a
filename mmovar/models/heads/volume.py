"""SimVA's head, and ``simva_residual``'s."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.features import Abilities, Batch, ClassScores, TextFeatures, VideoFeatures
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
    trained_reading = 'volume'

    def __init__(self, predict_with: str = 'sum', label_smoothing: float = 0.0) -> None:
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
        return _readings(scores.logits, self.cosine(video, text))

    def loss(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores, batch: Batch
    ) -> dict[str, Tensor]:
        prior, targets = self.cosine(video, text), batch.targets
        cosine = prior
        if scores.classes is not None:
            cosine, targets = prior.gather(1, scores.classes), targets.gather(1, scores.classes)
        logits = _readings(scores.logits, cosine)[self.trained_reading]
        return {
            f'loss_{self.trained_reading}': F.cross_entropy(
                logits, targets, label_smoothing=self.cosine.label_smoothing
            ),
            f'{self.trained_reading}_acc': hit_rate(logits, targets),
            **self.cosine.loss(video, text, None, batch),
            'prior_recall': hit_rate(prior, batch.targets, top=targets.shape[1]),
        }


@MODELS.register_module()
class ResidualVolumeHead(VolumeHead):
    """Train the neck's scores as a correction: their loss is on the sum with the global logits.

    The arguments are :class:`VolumeHead`'s.
    """

    trained_reading = 'sum'
    abilities = Abilities(fewest_frames=2)


def _readings(volume: Tensor, cosine: Tensor) -> dict[str, Tensor]:
    return {'volume': volume, 'global': cosine, 'sum': cosine + volume}
