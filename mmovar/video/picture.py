"""From a decoded frame to the picture that a player shows."""

from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from mmovar.errors import InputError
from mmovar.video import color
from mmovar.video.container import check_frame_size
from mmovar.video.errors import VideoError

Shape = tuple[int, int]

# Up to this reduction OpenCV's two-tap filter skips no pixel, and is several times FFmpeg's speed.
MILD_REDUCTION = 1.5


class Display:
    """Turns one video's frames upright and into RGB in square pixels, all of one size.

    Args:
        path: The video's name, for errors.
        frame: Its first frame. A stream may state its orientation there and nowhere else.
        stored: The (height, width) in its header, with 0 where that says nothing.
        pixel_aspect: A stored pixel's width over its height.

    Attributes:
        shape: The (height, width) at which a player would show the video.
    """

    def __init__(
        self,
        path: str,
        frame: av.VideoFrame,
        stored: Shape = (0, 0),
        pixel_aspect: Fraction | None = None,
    ) -> None:
        self._path = path
        # Each keeps what it has worked out for its last size.
        self._scaler, self._sampler = VideoReformatter(), VideoReformatter()
        if frame.colorspace in color.UNSUPPORTED:
            raise self._unconvertible(frame)
        # The display matrix maps (x, y) to (ax + cy, bx + dy).
        matrix: Any = frame.side_data.get('DISPLAYMATRIX')
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        down, across = (b, c) if self._sideways else (d, a)
        self._mirrored_axes = tuple(axis for axis, sign in enumerate((down, across)) if sign < 0)

        height = stored[0] or frame.height
        width = max(round((stored[1] or frame.width) * (pixel_aspect or 1)), 1)
        check_frame_size(path, width, height)
        self.shape = (width, height) if self._sideways else (height, width)

    def shape_at(self, short_side: int | None) -> Shape:
        """Give the (height, width) of the same proportions with this short side."""
        if short_side is None:
            return self.shape
        if short_side < 1:
            raise InputError(f'short_side is {short_side}; give a number of pixels, or None.')
        height, width = (int(side * short_side / min(self.shape) + 0.5) for side in self.shape)
        check_frame_size(self._path, width, height)
        return height, width

    def show(self, frame: av.VideoFrame, shape: Shape, sparse: bool = False) -> np.ndarray:
        """Give the picture ``[*shape, 3]``, as a view that may not be contiguous.

        A ``sparse`` one takes single pixels, and averages none.
        """
        try:
            scaler = self._sampler if sparse else self._scaler
            picture = _to_rgb(frame, shape[::-1] if self._sideways else shape, scaler, sparse)
        except av.FFmpegError as error:
            raise self._unconvertible(frame) from error
        picture = picture.swapaxes(0, 1) if self._sideways else picture
        return np.flip(picture, self._mirrored_axes) if self._mirrored_axes else picture

    def _unconvertible(self, frame: av.VideoFrame) -> VideoError:
        stored_as = color.UNSUPPORTED.get(frame.colorspace, frame.format.name)
        return VideoError(
            self._path,
            f'its colours are stored as {stored_as} (matrix_coefficients {frame.colorspace}), '
            "which can't be turned into RGB. Export the video again in BT.709.",
        )


def _to_rgb(
    frame: av.VideoFrame, shape: Shape, scaler: VideoReformatter, sparse: bool
) -> np.ndarray:
    height, width = shape
    # Neither is converted, yet with PyAV 17 the scaler refuses those that it doesn't know.
    frame.color_trc = frame.color_primaries = color.UNSPECIFIED
    if (matrix := frame.colorspace) == color.RESERVED:
        frame.colorspace = color.UNSPECIFIED
    elif matrix in (color.YCGCO, color.CONSTANT_LUMINANCE):
        # Told of one matrix on both sides, the scaler only resamples the planes.
        same = Colorspace.ITU601
        planes = scaler.reformat(frame, width, height, 'yuv444p', same, same, threads=1)
        return color.planes_to_rgb(planes, matrix)
    if sparse:
        return scaler.reformat(
            frame, width, height, 'rgb24', interpolation='POINT', threads=1
        ).to_ndarray()
    if frame.height > MILD_REDUCTION * height or frame.width > MILD_REDUCTION * width:
        return scaler.reformat(frame, width, height, 'rgb24', threads=1).to_ndarray()
    picture = scaler.reformat(frame, format='rgb24', threads=1).to_ndarray()
    return picture if picture.shape[:2] == shape else cv2.resize(picture, (width, height))
