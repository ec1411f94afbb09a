"""Heads: features in, logits and losses out. None has a weight per class."""

from mmovar.models.heads.cosine import CosineHead
from mmovar.models.heads.volume import ResidualVolumeHead, SummedVolumeHead, VolumeHead

__all__ = ['CosineHead', 'ResidualVolumeHead', 'SummedVolumeHead', 'VolumeHead']
