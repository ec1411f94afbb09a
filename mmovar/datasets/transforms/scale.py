"""Resizing as image-text models' own processors do it."""

from typing import ClassVar

import numpy as np
from PIL import Image

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.registry import TRANSFORMS


@TRANSFORMS.register_module()
class Scale(ClipTransform):
    """Bring the short side, or both, to ``size`` with a filter of Pillow's. OpenCV's differ."""

    follows: ClassVar = dict(size='image_size')

    def __init__(
        self, size: int = 224, interpolation: str = 'bicubic', keep_ratio: bool = True
    ) -> None:
        filters = [each.name.lower() for each in Image.Resampling]
        if interpolation not in filters:
            raise self._refuse('interpolation', interpolation, f'one of {", ".join(filters)}')
        self.size = self._count('size', size)
        self.interpolation = interpolation
        self.keep_ratio = keep_ratio

    def transform(self, results: dict) -> dict:
        shape = results['imgs'][0].shape[:2]
        height, width = (
            self.size * side // min(shape) if self.keep_ratio else self.size for side in shape
        )
        how = Image.Resampling[self.interpolation.upper()]
        scaled = [Image.fromarray(each).resize((width, height), how) for each in results['imgs']]
        return results | dict(imgs=list(map(np.array, scaled)), img_shape=(height, width))
