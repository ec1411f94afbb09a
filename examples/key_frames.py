"""A method from outside the package: each class attends to the frames that suit it best."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.models import Batch, TextFeatures, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class KeyFrameHead(nn.Module):
    def __init__(self, sharpness: float = 5.0) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.tensor(sharpness))

    def forward(self, video: VideoFeatures, text: TextFeatures, scores: None = None) -> Tensor:
        """Return logits ``[B, K]``."""
        cosines = F.normalize(video.frames, dim=-1) @ text.embeddings.T
        attention = (self.sharpness * cosines).softmax(dim=1)
        return text.logit_scale * (attention * cosines).sum(dim=1)

    def loss(
        self, video: VideoFeatures, text: TextFeatures, scores: None, batch: Batch
    ) -> dict[str, Tensor]:
        return {'loss_key_frames': F.cross_entropy(self(video, text), batch.targets)}
