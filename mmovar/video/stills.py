"""Pictures at an even rate, as a video."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np

from mmovar.errors import InputError
from mmovar.video.picture import Display
from mmovar.video.sampling import STRIDE_FPS


class Stills:
    """Offers what a `PacketIndex` does. ``load`` gives the RGB picture of a number."""

    def __init__(
        self, name: str, length: int, load: Callable[[int], np.ndarray], fps: float | None
    ) -> None:
        self._length, self._load = length, load
        self.rate = stills_rate(fps)
        self.display = Display(name, next(self.fetch([0]))[1])

    def __len__(self) -> int:
        return self._length

    def time_of(self, number: int) -> Fraction:
        return number / self.rate

    def fetch(self, numbers: Iterable[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        for number in numbers:
            picture = np.ascontiguousarray(self._load(number))
            yield number, av.VideoFrame.from_ndarray(picture, format='rgb24')


def stills_rate(fps: float | None) -> Fraction:
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"The frames' fps is {fps}; give a rate above 0.")
    return Fraction(float(fps or STRIDE_FPS))


def frame_array(video: Any) -> np.ndarray:
    """Give frames that are in memory as uint8 ``[N, H, W, 3]``, or say why they aren't that."""
    wanted = 'Give a path, or at least one frame as uint8 RGB [N, H, W, 3].'
    try:
        frames = np.asarray(video)
    except ValueError as error:
        raise InputError(f'The frames differ in size. {wanted}') from error
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise InputError(f'The video is {frames.dtype} {list(frames.shape)}. {wanted}')
    return frames
