"""A pre-trained model's view of a clip, in NumPy."""

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices
from mmovar.video.source import Source


class Pictures(BaseModel):
    """``squash`` is Pillow's filter, or None for bars. ``encoder`` is the int8 one's cache."""

    frames: int
    short_side: int | None
    size: int
    squash: str | None
    mean: list[float]
    std: list[float]
    encoder: str

    def read(self, source: Source) -> np.ndarray:
        """Return a clip's frames ``[T, H, W, 3]``."""

        def choose(total: int, fps: float) -> np.ndarray:
            return sample_indices(total, self.frames, fps=fps).ravel()

        return read_sample(source, choose, self.short_side).frames

    def inputs(self, frame: np.ndarray) -> np.ndarray:
        """Return what the encoder takes, ``[1, 3, 1, size, size]``."""
        picture, square = Image.fromarray(frame), (self.size, self.size)
        if self.squash:
            picture = picture.resize(square, Image.Resampling[self.squash.upper()])
        else:
            picture = ImageOps.pad(picture, square)
        scaled = (np.asarray(picture, 'f4') - np.array(self.mean, 'f4')) / np.array(self.std, 'f4')
        return scaled.transpose(2, 0, 1)[None, :, None]
