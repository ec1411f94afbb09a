"""Sampling, decoding and scaling in one step, so that no frame is decoded twice or in vain."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.errors import InputError
from mmovar.registry import TRANSFORMS
from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices
from mmovar.video.source import Source


@TRANSFORMS.register_module()
class LoadClip(ClipTransform):
    """Load clips from ``filename``, or else from ``frames`` (uint8 ``[N, H, W, 3]``) at ``fps``.

    ``filename`` may name a segment, or a folder of frames, whose rate ``fps`` also gives.

    Adds ``imgs``, ``img_shape``, ``original_shape``, ``num_clips``, ``clip_len``, ``frame_inds``,
    ``total_frames``, ``avg_fps`` and ``modality``.

    Args:
        num_frames: The frames in a clip.
        stride: The step between frames at 30 frames a second, scaled by the video's rate.
            A (low, high) range draws a whole one in training.
            None takes one frame from each of ``num_frames`` equal segments.
        num_clips: The clips taken from a video.
        short_side: The short side to scale to, a (low, high) range to draw it from in training,
            or None to keep the size.
        test_mode: Spread the clips evenly rather than at random.
    """

    follows: ClassVar = dict(num_frames='num_frames', short_side='image_size')

    def __init__(
        self,
        num_frames: int = 16,
        stride: float | Sequence[int] | None = None,
        num_clips: int = 1,
        short_side: int | Sequence[int] | None = 256,
        test_mode: bool = False,
    ) -> None:
        if isinstance(stride, Sequence):
            stride = self._range('stride', stride, test_mode)
        elif stride is not None and not stride > 0:
            raise self._refuse('stride', stride, 'a number above 0, or None')
        self.num_frames = self._count('num_frames', num_frames)
        self.stride: Any = stride
        self.num_clips = self._count('num_clips', num_clips)
        self.short_side: Any = None
        if isinstance(short_side, Sequence):
            self.short_side = self._range('short_side', short_side, test_mode)
        elif short_side is not None:
            self.short_side = self._count('short_side', short_side)
        self.test_mode = test_mode

    def transform(self, results: dict) -> dict:
        rng = None if self.test_mode else self._random_stream(results)
        short_side, stride = _drawn(self.short_side, rng), _drawn(self.stride, rng)

        def choose(total_frames: int, fps: float) -> np.ndarray:
            return sample_indices(
                total_frames,
                self.num_frames,
                stride=stride,
                fps=fps,
                num_clips=self.num_clips,
                rng=rng,
            ).ravel()

        if (video := results.get('filename', results.get('frames'))) is None:
            raise InputError("LoadClip: the sample has neither a 'filename' nor 'frames'.")
        sample = read_sample(Source.of(video, results.get('fps')), choose, short_side)
        results.update(
            imgs=list(sample.frames),
            img_shape=sample.frames.shape[1:3],
            original_shape=sample.original_shape,
            num_clips=self.num_clips,
            clip_len=self.num_frames,
            frame_inds=sample.indices,
            total_frames=sample.total_frames,
            avg_fps=sample.fps,
            modality='RGB',
        )
        return results

    def _range(self, name: str, given: Sequence[int], test_mode: bool) -> tuple[int, ...]:
        if test_mode:
            raise self._refuse(name, given, 'one number, since test_mode is on')
        bounds = tuple(self._count(name, bound) for bound in given)
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise self._refuse(name, given, 'a number, a (low, high) range, or None')
        return bounds


def _drawn(setting: Any, rng: np.random.Generator | None) -> Any:
    if not isinstance(setting, tuple):
        return setting
    assert rng is not None
    low, high = setting
    return int(rng.integers(low, high + 1))
