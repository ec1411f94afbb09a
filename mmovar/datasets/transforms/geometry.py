"""Random crops and flips, and the whole picture as a square."""

from collections.abc import Sequence
from typing import ClassVar

import cv2
import numpy as np
from PIL import Image, ImageOps
from torchvision import transforms

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.errors import InputError
from mmovar.registry import TRANSFORMS

# The corners and the centre, as shares of the room that a crop leaves across and down.
_ANCHORS = ((0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5))


@TRANSFORMS.register_module()
class MultiScaleCrop(ClipTransform):
    """Crop at a corner or the centre, and resize to ``size`` × ``size`` (Wang et al., 2016).

    The crop's width and height are the short side times two equal or neighbouring ``scales``.
    With ``letterbox``, the picture first gets the bars of :class:`Letterbox`.
    """

    follows: ClassVar = dict(size='image_size')

    def __init__(
        self,
        size: int = 224,
        scales: Sequence[float] = (1, 0.875, 0.75, 0.66),
        letterbox: bool = False,
    ) -> None:
        if not isinstance(scales, Sequence) or not scales or not all(0 < s <= 1 for s in scales):
            raise self._refuse('scales', scales, 'a list of numbers above 0 and at most 1')
        self.size = self._count('size', size)
        self.scales = tuple(scales)
        self.letterbox = letterbox

    def transform(self, results: dict) -> dict:
        rng = self._random_stream(results)
        if self.letterbox:
            results['imgs'] = [_with_bars(it, max(it.shape[:2])) for it in results['imgs']]
        height, width = results['imgs'][0].shape[:2]
        sides = [max(int(min(height, width) * scale), 1) for scale in self.scales]
        shapes = [(h, w) for i, h in enumerate(sides) for w in sides[max(i - 1, 0) : i + 2]]
        crop_height, crop_width = shapes[rng.integers(len(shapes))]
        across, down = _ANCHORS[rng.integers(len(_ANCHORS))]
        left, top = int(across * (width - crop_width)), int(down * (height - crop_height))
        _crop(results, left, top, crop_width, crop_height)
        return _resized(results, self.size)


@TRANSFORMS.register_module()
class RandomResizedCrop(ClipTransform):
    """Crop ``least_area`` of the picture or more, as torchvision does, and resize to ``size``."""

    follows: ClassVar = dict(size='image_size')

    def __init__(self, size: int = 224, least_area: float = 0.08) -> None:
        self.size = self._count('size', size)
        self.least_area = self._share('least_area', least_area)

    def transform(self, results: dict) -> dict:
        with self._seeded_torch(results):
            top, left, height, width = transforms.RandomResizedCrop.get_params(
                Image.fromarray(results['imgs'][0]), [self.least_area, 1], [3 / 4, 4 / 3]
            )
        _crop(results, left, top, width, height)
        return _resized(results, self.size)


@TRANSFORMS.register_module()
class RandomCrop(ClipTransform):
    """Crop ``size`` × ``size`` pixels at a random place."""

    follows: ClassVar = dict(size='image_size')

    def __init__(self, size: int = 224) -> None:
        self.size = self._count('size', size)

    def transform(self, results: dict) -> dict:
        height, width = results['imgs'][0].shape[:2]
        if self.size > min(height, width):
            raise InputError(
                f'RandomCrop: size {self.size} does not fit in frames of {width}×{height}. '
                f"Set LoadClip's short_side to at least {self.size}."
            )
        room = [width - self.size, height - self.size]
        left, top = self._random_stream(results).integers(0, room, endpoint=True)
        _crop(results, left, top, self.size, self.size)
        return results


@TRANSFORMS.register_module()
class Letterbox(ClipTransform):
    """In the place of a centre crop, fit the whole picture in the square, between black bars."""

    follows: ClassVar = dict(crop_size='image_size')

    def __init__(self, crop_size: int = 224) -> None:
        self.crop_size = self._count('crop_size', crop_size)

    def transform(self, results: dict) -> dict:
        squares = [_with_bars(picture, self.crop_size) for picture in results['imgs']]
        return results | dict(imgs=squares, img_shape=(self.crop_size, self.crop_size))


@TRANSFORMS.register_module()
class Flip(ClipTransform):
    """Swap left and right with this ``probability``."""

    follows: ClassVar = dict(probability='flip')

    def __init__(self, probability: float = 0.5) -> None:
        self.probability = self._share('probability', probability)

    def transform(self, results: dict) -> dict:
        flip = self._random_stream(results).random() < self.probability
        if flip:
            results['imgs'] = [cv2.flip(picture, 1) for picture in results['imgs']]
        results.update(flip=flip, flip_direction='horizontal')
        return results


def _with_bars(picture: np.ndarray, side: int) -> np.ndarray:
    return np.array(ImageOps.pad(Image.fromarray(picture), (side, side)))


def _resized(results: dict, side: int) -> dict:
    pictures = [cv2.resize(picture, (side, side)) for picture in results['imgs']]
    results.update(imgs=pictures, img_shape=(side, side))
    return results


def _crop(results: dict, left: int, top: int, width: int, height: int) -> None:
    right, bottom = left + width, top + height
    results.update(
        imgs=[picture[top:bottom, left:right] for picture in results['imgs']],
        img_shape=(height, width),
        crop_bbox=np.array([left, top, right, bottom]),
    )
