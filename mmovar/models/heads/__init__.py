"""Heads: features in, logits and losses out."""

from mmovar.models.heads.action_clip import ActionCLIPHead
from mmovar.models.heads.adapted import AdaptedHead
from mmovar.models.heads.bag import BagHead
from mmovar.models.heads.bdc import BDCHead
from mmovar.models.heads.cosine import CosineHead
from mmovar.models.heads.detector import DetectorHead
from mmovar.models.heads.fusion import FusionHead
from mmovar.models.heads.transport import TransportHead
from mmovar.models.heads.volume import ResidualVolumeHead, VolumeHead
