"""Pictures at an even rate, as a video."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from mmovar.video.container import check_frame_size
from mmovar.video.errors import VideoError
from mmovar.video.picture import Display
from mmovar.video.source import Source

# Pillow knows more, and hands some to other programs.
_FORMATS = ('BMP', 'JPEG', 'PNG', 'PPM', 'TIFF', 'WEBP')


class Stills:
    """Offers what a `PacketIndex` does, for an array, a folder of frames or one picture."""

    def __init__(self, source: Source) -> None:
        self._source, self.rate = source, source.rate
        pictures = source.pictures() if source.frames is None else source.frames
        timed = ((self.time_of(number), picture) for number, picture in enumerate(pictures))
        self._pictures = [picture for _, picture in source.keep(timed, 1 / self.rate)]
        self.display = Display(source.name, next(self.fetch([0]))[1])

    def __len__(self) -> int:
        return len(self._pictures)

    def time_of(self, number: int) -> Fraction:
        return number / self.rate

    def fetch(self, numbers: Iterable[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        for number in numbers:
            if isinstance(picture := self._pictures[number], str):
                picture = _read_picture(self._source, picture)
            if picture.dtype != np.uint8:
                picture = (picture >> self._spare_bits).clip(0, 255).astype(np.uint8)
            yield number, av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format='rgb24')

    @cached_property
    def _spare_bits(self) -> int:
        """Cameras keep 10, 12 or 14 bits in files of 16, and nothing but their values says so."""
        files = self._source.pictures()
        sample = (_read_picture(self._source, file) for file in files[:: len(files) // 8 + 1])
        deep = (picture for picture in sample if picture.dtype != np.uint8)
        bits = max((int(picture.max()).bit_length() for picture in deep), default=16)
        return int(np.clip(bits + bits % 2, 8, 16)) - 8


def _read_picture(source: Source, file: str) -> np.ndarray:
    """Read a picture, or that ``file`` of a folder, upright, as RGB ``[H, W, 3]``."""
    path, subject = Path(source.path, file), f'its frame {file}' if file else 'it'
    if not path.is_file():
        cause = f'{subject} is not a file, or is a link to none.' if file else 'no such file.'
        raise VideoError(source, cause)
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            check_frame_size(source, *picture.size)
            # A camera's MPO has a preview beside the picture.
            if not file and picture.format != 'MPO' and getattr(picture, 'is_animated', False):
                raise VideoError(source, 'it holds several pictures. Save them in a folder.')
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode == 'F':
                raise VideoError(source, f'{subject} holds floats. Save it in 8 or 16 bits.')
            if picture.mode.startswith('I'):
                return np.dstack([np.asarray(picture)] * 3)  # Pillow would clip 16 bits to 255.
            # A palette's transparency can only be dropped by way of RGBA.
            plain = picture.convert('RGBA') if picture.mode == 'P' else picture
            return np.asarray(plain if plain.mode == 'RGB' else plain.convert('RGB'))
    except VideoError:
        raise
    except Exception as error:  # Each of Pillow's readers raises its own kinds.
        cause = f"{subject} can't be read ({error}). Replace or delete that picture."
        raise VideoError(source, cause) from error
