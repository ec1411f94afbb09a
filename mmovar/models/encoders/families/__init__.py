"""An adapter for each family of towers. Parts reach a tower's modules only through these."""

from typing import Any

from timm.models import Eva

from mmovar.models.encoders.families.clip_vit import ClipViT
from mmovar.models.encoders.families.image_tower import ImageTower
from mmovar.models.encoders.families.rotary_vit import RotaryViT
from mmovar.models.encoders.families.text_tower import TextTower
from mmovar.models.encoders.families.timm_vit import TimmViT


def image_adapter(tower: Any) -> ImageTower:
    """Return the adapter of one of open_clip's image towers."""
    if not hasattr(tower, 'trunk'):
        return ClipViT(tower)
    return RotaryViT(tower) if isinstance(tower.trunk, Eva) else TimmViT(tower)
