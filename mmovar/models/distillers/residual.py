"""FROSTER's residual feature distillation (Huang et al., 2024)."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmovar.errors import InputError
from mmovar.layers.bottleneck import Bottleneck
from mmovar.models.clip_source import CLIPSource
from mmovar.models.distillers.teacher import Teacher
from mmovar.models.features import Batch, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.registry import MODELS


@MODELS.register_module()
class ResidualDistiller(nn.Module):
    """Hold ``z + 0.1·W₂·GELU(W₁·z)`` to the teacher's ``z``, for each frame and each class.

    Args:
        clip: The recognizer supplies it.
        weight: The factor of both terms in the loss.
    """

    request = FeatureRequest()

    def __init__(self, clip: CLIPSource, weight: float = 2.0) -> None:
        super().__init__()
        self.teacher = Teacher(clip)
        self.weight = weight
        self.video_projector = Bottleneck(clip.embed_dim, clip.embed_dim, bias=False)
        self.text_projector = Bottleneck(clip.embed_dim, clip.embed_dim, bias=False)

    def loss(self, video: VideoFeatures, text: TextFeatures, batch: Batch) -> dict[str, Tensor]:
        frames = self.teacher.video(batch, self.request).frames
        if frames.shape != video.frames.shape:
            raise InputError('This distiller needs a backbone that keeps every frame of a clip.')
        classes = self.teacher.text(batch).embeddings
        return {
            'loss_distill_video': self._distance(video.frames, self.video_projector, frames),
            'loss_distill_text': self._distance(text.embeddings, self.text_projector, classes),
        }

    def _distance(self, student: Tensor, projector: nn.Module, teacher: Tensor) -> Tensor:
        student = F.normalize(student.float(), dim=-1)
        projected = student + 0.1 * projector(student)
        return self.weight * (1 - F.cosine_similarity(projected, teacher.float(), dim=-1)).mean()
