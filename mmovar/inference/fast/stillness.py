"""Tell whether a picture shows anything that the last one didn't."""

import cv2
import numpy as np

# Averaging a cell divides a sensor's noise by its side, and leaves a figure of that size whole.
_CELLS_ON_SHORT_SIDE = 32
_LEAST_CHANGE = 12
RECIPE = f'still under {_LEAST_CHANGE} in cells of 1/{_CELLS_ON_SHORT_SIDE}'
"""What the choice of frames depends on."""


def cells_of(picture: np.ndarray) -> np.ndarray:
    """Average a picture ``[H, W, 3]`` over small squares."""
    scale = min(_CELLS_ON_SHORT_SIDE / min(picture.shape[:2]), 1)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def hardly_differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two pictures' cells. One that has changed is enough, however still the rest."""
    return bool(cv2.absdiff(first, second).max() < _LEAST_CHANGE)
