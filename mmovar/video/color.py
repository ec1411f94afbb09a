"""The colour matrices of ITU-T H.273 that FFmpeg's scaler lacks, by ``matrix_coefficients``."""

import av
import numpy as np
from av.video.reformatter import ColorRange

UNSPECIFIED, RESERVED, YCGCO, CONSTANT_LUMINANCE = 2, 3, 8, 10
UNSUPPORTED = {
    11: 'SMPTE ST 2085',
    12: 'chromaticity-derived',
    13: 'chromaticity-derived, constant luminance',
    14: 'ICtCp',
    15: 'IPT-C2',
    16: 'YCgCo-Re',
    17: 'YCgCo-Ro',
}


def planes_to_rgb(frame: av.VideoFrame, matrix: int) -> np.ndarray:
    """Give uint8 ``[H, W, 3]`` for a yuv444p frame in YCgCo or BT.2020's constant luminance."""
    is_full = frame.color_range == ColorRange.JPEG
    black, luma_range, chroma_range = (0, 255, 255) if is_full else (16, 219, 224)
    planes = frame.to_ndarray().astype(np.float32)
    luma, chroma = (planes[0] - black) / luma_range, planes[1:] - 128
    if matrix == YCGCO:
        green, orange = chroma / luma_range
        rgb = luma - green + orange, luma + green, luma - green - orange
    else:
        rgb = _from_constant_luminance(luma, *chroma / chroma_range)
    return (255 * np.dstack(rgb).clip(0, 1) + 0.5).astype(np.uint8)


def _from_constant_luminance(
    luma: np.ndarray, cb: np.ndarray, cr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Invert table 4 of ITU-R BT.2020, whose luminance is a sum in linear light."""
    blue = luma + cb * np.where(cb <= 0, 1.9404, 1.5816)
    red = luma + cr * np.where(cr <= 0, 1.7184, 0.9936)
    light = (_linear(luma) - 0.2627 * _linear(red) - 0.0593 * _linear(blue)) / 0.678
    green = np.where(light < 0.018, 4.5 * light, 1.099 * np.abs(light) ** 0.45 - 0.099)
    return red, green, blue


def _linear(signal: np.ndarray) -> np.ndarray:
    return np.where(signal < 0.081, signal / 4.5, (np.abs(signal + 0.099) / 1.099) ** (1 / 0.45))
