"""Run a checkpoint's test pipeline on a file, on an array of frames, or on a single picture."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from torch import Tensor

from mmovar.checkpoints.vetting import STOCK_DECODERS, STOCK_OPENERS, STOCK_SAMPLERS
from mmovar.datasets.transforms import LoadClip
from mmovar.encoding.motion import Follower
from mmovar.encoding.regions import MOTION, Regions
from mmovar.errors import WeightsError
from mmovar.video import VideoError, probe
from mmovar.video.sampling import STRIDE_FPS
from mmovar.video.source import Source, Video

_LOADING = ('mmovar.LoadClip', *STOCK_OPENERS, *STOCK_SAMPLERS, *STOCK_DECODERS)


class Preprocessor:
    """A pipeline in two halves: loading frames, and then cropping and packing them.

    Attributes:
        transforms: All its steps, built.
        finishing: Those of the second half.
        squashes: Whether any of them changes the picture's proportions.
        reads_segments: Whether the first half can load a part of a file.
        num_frames: T, the frames in a clip.
        short_side: What loading scales frames to, if it does.
        seconds: The time that a clip spans, or None if it spans the whole video.
        regions: What is shown of a picture. A clip's views are those of each region in turn.
    """

    def __init__(self, pipeline: Sequence[dict[str, Any]], regions: Regions | None = None) -> None:
        loading = [step for step in pipeline if step['type'] in _LOADING]
        if not loading:
            raise WeightsError(
                'it was trained from a config with no test pipeline, so nothing says how it '
                'expects videos. Use `mmovar test` with a config that has one.'
            )
        self.regions = regions or Regions()
        self._load = Compose(loading)
        self._finish = Compose([step for step in pipeline if step not in loading])
        self.finishing = self._finish.transforms
        self.transforms = [*self._load.transforms, *self.finishing]
        self.squashes = any(step.get('keep_ratio') is False for step in pipeline)
        first = self.transforms[0]
        self._stock_sampler: Any = None
        self.reads_segments = isinstance(first, LoadClip)
        if isinstance(first, LoadClip):
            self.num_frames, stride = first.num_frames, first.stride
        else:
            self._stock_sampler = self.transforms[1]
            self.num_frames = self._stock_sampler.clip_len
            stride = getattr(self._stock_sampler, 'frame_interval', None)
        self.short_side: int | None = getattr(first, 'short_side', None)
        self.seconds: float | None = stride and self.num_frames * stride / STRIDE_FPS
        if self.regions:
            self.transforms.append(self.regions)
            if isinstance(first, LoadClip):
                first.short_side = None  # Regions are cut first, and then scaled.
                self.transforms.append(self.short_side)

    def read(self, video: Video) -> Tensor:
        """Return a video's views, as uint8 ``[views, 3, T, height, width]``."""
        source, sample = Source.of(video), dict(start_index=0, modality='RGB')
        if self._stock_sampler is None:
            loaded = self._load(dict(sample, filename=source))
        elif (frames := source.frames) is not None:
            loaded = self._stock_sampler(dict(sample, total_frames=len(frames)))
            loaded.update(imgs=list(frames[loaded['frame_inds']]), img_shape=frames.shape[1:3])
        else:
            loaded = self._with_stock_decoder(source, sample)
        views = [loaded['imgs']]
        if regions := self.regions:
            pictures = list(map(regions.masked, loaded['imgs']))
            moving = Follower().follow(pictures) if regions.zoom == MOTION else None
            crops = (regions.crops(picture, moving, self.short_side) for picture in pictures)
            views = list(map(list, zip(*crops, strict=True)))
        return self._finished(loaded | dict(filename=source.name), views)

    def finish(self, crops: Sequence[np.ndarray]) -> Tensor:
        """Turn a frame's regions, at ``short_side``, to ``[views, 3, 1, height, width]``."""
        sample = dict(num_clips=1, clip_len=1, modality='RGB')
        return self._finished(sample, [[crop] for crop in crops])

    def _finished(self, sample: dict[str, Any], regions: Sequence[list[np.ndarray]]) -> Tensor:
        samples = (dict(sample, imgs=each, img_shape=each[0].shape[:2]) for each in regions)
        clips = [self._finish(each)['inputs'] for each in samples]
        return torch.stack(
            [each.unflatten(0, (sample['num_clips'], -1)) for each in clips], 1
        ).flatten(0, 2)

    @cached_property
    def frame_shape(self) -> torch.Size:
        side = self.short_side or 256
        return self.finish([np.zeros((side, side, 3), np.uint8)] * self.regions.count).shape

    @cached_property
    def by_region(self) -> tuple[int, int, int]:
        """The shape that sorts a batch of views by clip, region and crop."""
        regions = self.regions.count
        return -1, regions, self.frame_shape[0] // regions if regions > 1 else 1

    def clip_shape(self) -> torch.Size:
        return self.read(np.zeros((1, 256, 256, 3), np.uint8)).shape

    def _with_stock_decoder(self, source: Source, sample: dict[str, Any]) -> dict[str, Any]:
        if source.is_stills or source.span:
            cause = "the checkpoint's decoder is MMAction2's, which reads no segment or picture"
            raise VideoError(source, f'{cause}, nor a folder. Give a whole video file.')
        # MMAction2's decoders follow playlists, and don't say what is wrong with a file.
        probe(source)
        try:
            return self._load(dict(sample, filename=source.name))
        except Exception as error:  # Each decoder raises its own kinds.
            cause = f"the checkpoint's decoder failed on it ({type(error).__name__})."
            raise VideoError(source, f'{cause} Convert it to H.264.') from error


def with_frames(pipeline: Sequence[dict[str, Any]], frames: int) -> list[dict[str, Any]]:
    """Return the pipeline with that many frames in a clip, which spans the same time as before."""

    def resampled(step: dict[str, Any]) -> dict[str, Any]:
        if step['type'] == 'mmovar.LoadClip':
            load = LoadClip(**{key: step[key] for key in ('num_frames', 'stride') if key in step})
            stride = load.stride and load.stride * load.num_frames / frames
            return step | dict(num_frames=frames, stride=stride)
        if 'frame_interval' in step:
            interval = max(round(step['frame_interval'] * step['clip_len'] / frames), 1)
            step = step | dict(frame_interval=interval)
        is_sampler = step['type'].removeprefix('mmaction.') in STOCK_SAMPLERS
        return step | dict(clip_len=frames) if is_sampler else step

    return [resampled(step) for step in pipeline]
