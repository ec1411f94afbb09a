"""Sampling, decoding and scaling in one step, so that no frame is decoded twice or in vain."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mmovar.datasets.transforms.base import ClipTransform
from mmovar.errors import InputError
from mmovar.registry import TRANSFORMS
from mmovar.video.reading import read_sample
from mmovar.video.sampling import sample_indices
from mmovar.video.stills import frame_array


@TRANSFORMS.register_module()
class LoadClip(ClipTransform):
    """Load clips from ``filename``, or else from ``frames`` (uint8 ``[N, H, W, 3]``) at ``fps``.

    ``filename`` may name a segment, or a folder of frames, whose rate ``fps`` also gives.

    Adds ``imgs``, ``img_shape``, ``original_shape``, ``num_clips``, ``clip_len``, ``frame_inds``,
    ``total_frames``, ``avg_fps`` and ``modality``.

    Args:
        num_frames: The frames in a clip.
        stride: The step between frames at 30 frames a second, scaled by the video's rate.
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
        stride: float | None = None,
        num_clips: int = 1,
        short_side: int | Sequence[int] | None = 256,
        test_mode: bool = False,
    ) -> None:
        if stride is not None and not stride > 0:
            raise self._refuse('stride', stride, 'a number above 0, or None')
        self.num_frames = self._count('num_frames', num_frames)
        self.stride = stride
        self.num_clips = self._count('num_clips', num_clips)
        self.short_side = self._check_short_side(short_side, test_mode)
        self.test_mode = test_mode

    def transform(self, results: dict) -> dict:
        rng = None if self.test_mode else self._random_stream(results)
        short_side = self._draw_short_side(rng)

        def choose(total_frames: int, fps: float) -> np.ndarray:
            return sample_indices(
                total_frames,
                self.num_frames,
                stride=self.stride,
                fps=fps,
                num_clips=self.num_clips,
                rng=rng,
            ).ravel()

        if (video := results.get('filename')) is None:
            if 'frames' not in results:
                raise InputError("LoadClip: the sample has neither a 'filename' nor 'frames'.")
            video = frame_array(results['frames'])
        sample = read_sample(video, choose, short_side, results.get('fps'))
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

    def _check_short_side(
        self, short_side: int | Sequence[int] | None, test_mode: bool
    ) -> int | tuple[int, ...] | None:
        if not isinstance(short_side, Sequence):
            return None if short_side is None else self._count('short_side', short_side)
        if test_mode:
            raise self._refuse('short_side', short_side, 'one number, since test_mode is on')
        bounds = tuple(self._count('short_side', side) for side in short_side)
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise self._refuse('short_side', short_side, 'a number, a (low, high) range, or None')
        return bounds

    def _draw_short_side(self, rng: np.random.Generator | None) -> int | None:
        if not isinstance(self.short_side, tuple):
            return self.short_side
        assert rng is not None
        low, high = self.short_side
        return int(rng.integers(low, high + 1))
