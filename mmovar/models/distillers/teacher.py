"""Frozen CLIP, as a distiller's teacher."""

from functools import cached_property

import torch

from mmovar.models.backbones import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import Batch, FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.text_encoders import CLIPTextEncoder


class Teacher:
    """Pre-trained CLIP, frame by frame, built when a loss first asks for it.

    It is no ``nn.Module``, which keeps it out of checkpoints, optimizers and DDP's buckets.
    """

    def __init__(self, clip: CLIPSource) -> None:
        self._clip = clip.pretrained()

    @cached_property
    def backbone(self) -> CLIPBackbone:
        return CLIPBackbone(self._clip, frozen=True).eval()

    @cached_property
    def text_encoder(self) -> CLIPTextEncoder:
        return CLIPTextEncoder(self._clip, frozen=True).eval()

    @torch.no_grad()
    def video(self, batch: Batch, request: FeatureRequest) -> VideoFeatures:
        """Encode the frames that the student sees."""
        return self.backbone.to(batch.clips.device).extract(batch.clips, request)

    @torch.no_grad()
    def text(self, batch: Batch) -> TextFeatures:
        """Encode the prompts that the student sees."""
        return self.text_encoder.to(batch.clips.device)(batch.vocabulary, batch.step_seed)
