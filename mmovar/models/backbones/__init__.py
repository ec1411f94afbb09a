"""Backbones: clips in, ``VideoFeatures`` out."""

from mmovar.models.backbones.aim import AIMBackbone
from mmovar.models.backbones.clip import CLIPBackbone
from mmovar.models.backbones.foreign import ForeignBackbone
from mmovar.models.backbones.joint_attention import JointAttentionBackbone
from mmovar.models.backbones.open_vclip import OpenVCLIPBackbone
from mmovar.models.backbones.st_adapter import STAdapterBackbone
from mmovar.models.backbones.tc_clip import TCCLIPBackbone
from mmovar.models.backbones.vita_clip import VitaCLIPBackbone
from mmovar.models.backbones.x_clip import XCLIPBackbone
