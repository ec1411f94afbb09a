"""Backbones: clips in, ``VideoFeatures`` out."""

from mmovar.models.backbones.aim import AIMBackbone
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.backbones.foreign import ForeignBackbone
from mmovar.models.backbones.open_vclip import OpenVCLIPBackbone
from mmovar.models.backbones.st_adapter import STAdapterBackbone

__all__ = [
    'AIMBackbone',
    'CLIPBackbone',
    'ForeignBackbone',
    'OpenVCLIPBackbone',
    'STAdapterBackbone',
]
