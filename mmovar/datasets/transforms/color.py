"""Random changes of colour, in uint8. They treat all frames alike, lest they look like motion."""

import cv2
import numpy as np

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.errors import InputError
from mmovar.registry import TRANSFORMS

_LUMA = np.array([0.299, 0.587, 0.114])
_HUE_STEPS = 180  # OpenCV's full turn in uint8.


@TRANSFORMS.register_module()
class ColorJitter(ClipTransform):
    """With this ``probability``, change four properties in random order, as torchvision does.

    ``brightness``, ``contrast`` and ``saturation`` scale by a factor within that distance of 1,
    and ``hue`` turns by up to that share of the colour circle. Contrast pivots on the mean of the
    whole clip, not of each frame.
    """

    def __init__(
        self,
        probability: float = 0.8,
        brightness: float = 0.4,
        contrast: float = 0.4,
        saturation: float = 0.2,
        hue: float = 0.1,
    ) -> None:
        self.probability = self._share('probability', probability)
        self.brightness = self._share('brightness', brightness)
        self.contrast = self._share('contrast', contrast)
        self.saturation = self._share('saturation', saturation)
        self.hue = self._share('hue', hue, most=0.5)

    def transform(self, results: dict) -> dict:
        rng = self._random_stream(results)
        if rng.random() >= self.probability:
            return results
        changes = (
            (_change_brightness, self.brightness),
            (_change_contrast, self.contrast),
            (_change_saturation, self.saturation),
            (_change_hue, self.hue),
        )
        # One tall picture takes one call for each change.
        strip = np.concatenate(results['imgs'])
        if strip.dtype != np.uint8:
            raise InputError(
                f'ColorJitter: the frames are {strip.dtype}, not uint8. Put it before normalising.'
            )
        for position in rng.permutation(len(changes)):
            change, reach = changes[position]
            if reach:
                strip = change(strip, rng.uniform(-reach, reach))
        results['imgs'] = np.split(strip, len(results['imgs']))
        return results


@TRANSFORMS.register_module()
class Grayscale(ClipTransform):
    """With this ``probability``, turn the clip grey. It keeps its three channels."""

    def __init__(self, probability: float = 0.2) -> None:
        self.probability = self._share('probability', probability)

    def transform(self, results: dict) -> dict:
        if self._random_stream(results).random() < self.probability:
            greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in results['imgs'])
            results['imgs'] = [cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB) for grey in greys]
        return results


def _change_brightness(picture: np.ndarray, amount: float) -> np.ndarray:
    return cv2.convertScaleAbs(picture, alpha=1 + amount)


def _change_contrast(picture: np.ndarray, amount: float) -> np.ndarray:
    mean_grey = float(_LUMA @ cv2.mean(picture)[:3])
    return cv2.addWeighted(picture, 1 + amount, picture, 0, -amount * mean_grey)


def _change_saturation(picture: np.ndarray, amount: float) -> np.ndarray:
    return cv2.transform(picture, (1 + amount) * np.eye(3) - amount * _LUMA)


def _change_hue(picture: np.ndarray, amount: float) -> np.ndarray:
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)
    turned = (np.arange(256) + round(amount * _HUE_STEPS)) % _HUE_STEPS
    cv2.insertChannel(cv2.LUT(cv2.extractChannel(hsv, 0), turned.astype(np.uint8)), hsv, 0)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
