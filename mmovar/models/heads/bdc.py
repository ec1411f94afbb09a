"""BDC-CLIP's head (Long et al., 2025)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.precision import without_autocast
from mmovar.models.features import Batch, ClassScores, TextFeatures, VideoFeatures
from mmovar.models.heads.cosine import CosineHead, hit_rate
from mmovar.models.mixtures import Mixture
from mmovar.models.own_classes import OwnClasses
from mmovar.registry import MODELS


@MODELS.register_module()
class BDCHead(nn.Module):
    """Train three scores, and mix their probabilities: the cosine, the neck's and a classifier's.

    The classifier belongs to the training vocabulary, and drops out among any other classes.

    Args:
        training_classes: That vocabulary's names. If a config leaves them None, ``mmovar train``
            takes them from its data set, and ``mmovar test`` from the checkpoint.
        channels: The neck's.
        dropout: Before the classifier.
        shares: Of the three probabilities.
        published_shares: The source's own, by benchmark or ``benchmark/subset``. A test takes them
            if ``as_published`` is set.
        label_smoothing: As in PyTorch's cross-entropy, for all three losses.
    """

    uses_neck = True
    follows: ClassVar = dict(as_published='as_published')

    def __init__(
        self,
        training_classes: Sequence[str] | None,
        channels: int = 192,
        dropout: float = 0.0,
        shares: Sequence[float] = (0.2, 0.5, 0.3),
        published_shares: Mapping[str, Sequence[float]] | None = None,
        as_published: str | None = None,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.classes = OwnClasses(training_classes, 'head')
        self.shares = {'': shares, **((published_shares or {}) if as_published else {})}
        for each in self.shares.values():
            if len(each) != 3 or min(each) < 0 or not sum(each[:2]):
                raise InputError(
                    f'The shares are {each}. Give three, none below 0, and more than 0 to the '
                    "cosine or the neck's score."
                )
        self.cosine = CosineHead(label_smoothing=label_smoothing)
        self.dropout = nn.Dropout(dropout)
        width = channels * (channels + 1) // 2
        self.classifier = nn.ModuleDict({self.classes.key: nn.Linear(width, len(self.classes))})

    def forward(self, video: VideoFeatures, text: TextFeatures, scores: ClassScores) -> Tensor:
        """Return the logarithms of the mixed probabilities, ``[B, K]``."""
        return self.mixture(video, text, scores).among()

    def mixture(self, video: VideoFeatures, text: TextFeatures, scores: ClassScores) -> Mixture:
        """Return the three logits. The classifier's are −∞ for classes that aren't its own."""
        rows = self.classes.rows(text.names)
        own = F.pad(self._classify(scores), (0, 1), value=-torch.inf)
        classified = own[:, [-1 if row is None else row for row in rows]]
        logits = torch.stack([self.cosine(video, text), scores.logits, classified], dim=1)
        return Mixture(logits, self.shares)

    def loss(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores, batch: Batch
    ) -> dict[str, Tensor]:
        self.classes.check_training_on(batch.vocabulary.names)
        losses = self.cosine.loss(video, text, None, batch)
        for name, logits in dict(bdc=scores.logits, classifier=self._classify(scores)).items():
            losses[f'loss_{name}'] = F.cross_entropy(
                logits, batch.targets, label_smoothing=self.cosine.label_smoothing
            )
            losses[f'{name}_acc'] = hit_rate(logits, batch.targets)
        return losses

    def _classify(self, scores: ClassScores) -> Tensor:
        (classifier,), features = self.classifier.values(), scores.features
        if features is None or features.shape[1] != classifier.in_features:
            raise InputError('BDCHead needs a DistanceCovarianceNeck with the same channels.')
        with without_autocast(features.device):
            return classifier(self.dropout(features))
