"""RandAugment as ActionCLIP and Vita-CLIP apply it."""

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.registry import TRANSFORMS

_LARGEST_MAGNITUDE = 30


@TRANSFORMS.register_module()
class RandAugment(ClipTransform):
    """Apply torchvision's RandAugment, with ``operations`` drawn for ``each_frame``, or once."""

    def __init__(self, operations: int = 2, magnitude: int = 9, each_frame: bool = True) -> None:
        self.operations = self._count('operations', operations)
        self.magnitude = round(self._share('magnitude', magnitude, most=_LARGEST_MAGNITUDE))
        self.each_frame = each_frame

    def transform(self, results: dict) -> dict:
        augment, pictures = transforms.RandAugment(self.operations, self.magnitude), []
        with self._seeded_torch(results):
            for picture in results['imgs']:
                with torch.random.fork_rng(devices=[], enabled=not self.each_frame):
                    pictures.append(np.array(augment(Image.fromarray(picture))))
        return results | dict(imgs=pictures)
