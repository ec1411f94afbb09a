"""RandAugment as ActionCLIP applies it."""

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.registry import TRANSFORMS

_LARGEST_MAGNITUDE = 30


@TRANSFORMS.register_module()
class RandAugment(ClipTransform):
    """Apply torchvision's RandAugment, with ``operations`` drawn anew for each frame."""

    def __init__(self, operations: int = 2, magnitude: int = 9) -> None:
        self.operations = self._count('operations', operations)
        self.magnitude = round(self._share('magnitude', magnitude, most=_LARGEST_MAGNITUDE))

    def transform(self, results: dict) -> dict:
        augment = transforms.RandAugment(self.operations, self.magnitude)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._random_stream(results).integers(2**63)))
            results['imgs'] = [np.array(augment(Image.fromarray(each))) for each in results['imgs']]
        return results
