"""The head of frozen CLIP, ViFi-CLIP and their descendants."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.models.features import Abilities, Batch, ClassScores, TextFeatures, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class CosineHead(nn.Module):
    """Score a clip by its scaled cosine with each class.

    Args:
        average: Average the frames' ``'embeddings'``, or as FROSTER does, their ``'logits'``.
        label_smoothing: As in PyTorch's cross-entropy.
    """

    uses_neck = False
    abilities = Abilities(is_cosine=True, fewest_frames=1)

    def __init__(self, average: str = 'embeddings', label_smoothing: float = 0.0) -> None:
        super().__init__()
        if average not in ('embeddings', 'logits'):
            raise InputError(f"The head's average is {average!r}; use 'embeddings' or 'logits'.")
        self.average = average
        self.label_smoothing = label_smoothing

    def forward(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None = None
    ) -> Tensor:
        """Return logits ``[B, K]``."""
        if self.average == 'logits':
            clip = F.normalize(video.frames.float(), dim=-1).mean(dim=1)
        else:
            clip = video.clip
        return text.logit_scale * text.cosines(clip)

    def loss(
        self, video: VideoFeatures, text: TextFeatures, scores: ClassScores | None, batch: Batch
    ) -> dict[str, Tensor]:
        logits = self(video, text)
        return {
            'loss_global': F.cross_entropy(
                logits, batch.targets, label_smoothing=self.label_smoothing
            ),
            'global_acc': hit_rate(logits, batch.targets),
        }


def hit_rate(logits: Tensor, targets: Tensor, top: int = 1) -> Tensor:
    """Return the share of clips whose likeliest target is among their ``top`` logits."""
    best = logits.topk(top, dim=1).indices
    return (best == targets.argmax(dim=1, keepdim=True)).any(dim=1).float().mean()
