"""Train and test a frozen backbone's neck and head on stored features.

The config is left as it is. Once the weights are loaded, a hook fills the store, and puts a reader
of it in the place of each data set's pipeline.
"""

import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmengine.dataset import Compose
from mmengine.dist import all_gather_object, barrier
from mmengine.hooks import Hook
from mmengine.runner import Runner
from rich.filesize import decimal
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mmovar.datasets.base import LabelledVideos
from mmovar.encoding.clips import Clip, encode_together
from mmovar.encoding.encoder import Encoder, Entry
from mmovar.encoding.streams import batched
from mmovar.errors import InputError, TrainingError
from mmovar.models.batches import carry_features, named_features
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.store.cache import LIMIT_VARIABLE, WAY_OUT, Cache, store_folder
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.video import VideoError
from mmovar.video.source import Source

_SECONDS_BETWEEN_LINES = 30
# All ranks wait for each other this often, so that none outwaits the process group's time limit.
_CLIPS_BETWEEN_BARRIERS = 64
_CLIPS_AT_ONCE = 4

Visit = tuple[int, int | None]
"""A video's index, and the number of its augmented view or None for the test view."""


def use_stored_features(runner: Runner) -> None:
    """Have the runner work from the store, if its config sets ``stored_features``."""
    settings = runner.cfg.get('stored_features')
    if settings is None:
        return
    is_complete = isinstance(settings, Mapping) and set(settings) == {'views'}
    if not is_complete or type(settings['views']) is not int or settings['views'] < 0:
        raise InputError(
            f'stored_features is {settings!r}. Give dict(views=N), for N augmented views of each '
            'training video, or 0 for its test view alone.'
        )
    if obstacle := _obstacle(unwrapped(runner.model)):
        raise InputError(f"Stored features can't be used: {obstacle}, or set stored_features=None.")
    runner.register_hook(StoredFeaturesHook(settings['views']))


def _obstacle(model: Any) -> str | None:
    if not isinstance(model, OpenVocabRecognizer):
        return "a stock recognizer takes pixels alone. Use one of mmovar's"
    if trained := [name for name, each in model.backbone.named_parameters() if each.requires_grad]:
        return (
            f'training changes the backbone, such as its {trained[0]}, and so its features. Use '
            'a backbone without adapters and with model.backbone.frozen=True'
        )
    if model.distiller:
        return "the distiller's teacher needs pixels. Set model.distiller=None"
    if model.data_preprocessor.blending:
        return 'blending mixes pixels. Set model.data_preprocessor.blending=None'
    return None


class StoredFeaturesHook(Hook):
    """Encode what the store lacks, and read from it from then on."""

    priority = 'HIGHEST'  # Other hooks may run the loaders.

    def __init__(self, views: int) -> None:
        self.views = views

    def before_train(self, runner: Runner) -> None:
        if self.views:
            _switch(runner, runner.train_dataloader, self.views)
        else:
            _switch(runner, runner.train_dataloader, pipeline=_test_pipeline(runner))
        if runner.val_loop:
            self.before_val(runner)

    def before_val(self, runner: Runner) -> None:
        _switch(runner, runner.val_dataloader)

    def before_test(self, runner: Runner) -> None:
        _switch(runner, runner.test_dataloader)


class _Pixels(Dataset):
    """A data set's videos through a pipeline, with the same pixels for the same visit."""

    def __init__(self, dataset: LabelledVideos, pipeline: Compose) -> None:
        self.dataset = dataset
        self.pipeline = pipeline

    def __getitem__(self, visit: Visit) -> Tensor | VideoError:
        index, view = visit
        start = self.dataset.get_data_info(index)
        # Not from the run's seed, so that all runs share the views.
        seed = zlib.crc32(ascii((Path(start['filename']).name, view)).encode())
        random.seed(seed)
        np.random.seed(seed)
        try:
            return self.pipeline(dict(start, seed=seed))['inputs']
        except VideoError as error:
            return error

    def clip_shape(self) -> Sequence[int]:
        for index in range(len(self.dataset)):
            if isinstance(clips := self[index, None], Tensor):
                return clips.shape
        raise InputError(f'No video can be read, such as {clips} Check that the data is there.')


class _StoredClips:
    """Stands in for a pipeline. Its clips have no pixels, and its samples carry their features."""

    def __init__(self, cache: Cache, videos: Sequence[str], views: int) -> None:
        self.cache = cache
        self.views = views
        self.identities = {video: Source(video).identity() for video in videos}
        self.unreadable: dict[str, str] = {}

    def name(self, video: str, view: int | None) -> str | None:
        identity = self.identities[video]
        return identity if view is None or identity is None else f'{identity}-{view}'

    def __call__(self, start: dict[str, Any]) -> dict[str, Any]:
        video = start['filename']
        if video in self.unreadable:
            raise VideoError(video, self.unreadable[video])
        view = random.Random(start.get('seed')).randrange(self.views) if self.views else None
        if not (track := Entry(self.cache, self.name(video, view)).track()):
            raise TrainingError(
                f'The features of {video} have gone from {store_folder()} during the run. '
                'Continue with --resume, which encodes them again.'
            )
        sample, features = ActionDataSample().set_gt_label(start['label']), track.as_clip()
        carry_features(sample, named_features(features))
        clips, frames = features.frames.shape[:2]
        inputs = torch.empty(clips, 3, frames, 0, 0, dtype=torch.uint8)
        return dict(inputs=inputs, data_samples=sample)


def _test_pipeline(runner: Runner) -> Compose:
    loader = runner.cfg.get('test_dataloader') or runner.cfg.get('val_dataloader') or {}
    if not (steps := loader.get('dataset', {}).get('pipeline')):
        raise InputError(
            'stored_features.views=0 trains on the test view, and the config has no test '
            'pipeline. Give it a test_dataloader, or at least one view.'
        )
    return Compose(steps)


def _switch(
    runner: Runner, loader: DataLoader, views: int = 0, pipeline: Compose | None = None
) -> None:
    dataset = loader.dataset
    if not isinstance(dataset, LabelledVideos):
        raise InputError(
            f"Stored features can't be used with a {type(dataset).__name__}. Use "
            'mmovar.OpenVocabDataset, or set stored_features=None.'
        )
    if isinstance(dataset.pipeline, _StoredClips):
        return
    pixels = _Pixels(dataset, pipeline or dataset.pipeline)
    model, shape = unwrapped(runner.model).eval(), pixels.clip_shape()
    encoder, use = Encoder(model, model.clip.weights), 'augmented' if views else 'test view'
    cache, size = encoder.cache(pixels.pipeline.transforms, shape, f'{shape[2]} frames, {use}')
    stored = _StoredClips(cache, dataset.videos, views)
    numbers: Sequence[int | None] = range(views) or [None]
    visits = [(index, view) for index in range(len(dataset)) for view in numbers]

    def name(visit: Visit) -> str | None:
        return stored.name(dataset.videos[visit[0]], visit[1])

    def encoded(wanted: list[Visit]) -> Iterator[None]:
        decoded = DataLoader(
            pixels,
            batch_size=None,
            sampler=wanted,
            num_workers=min(loader.num_workers, len(wanted)),
            multiprocessing_context=loader.multiprocessing_context if wanted else None,
        )
        for batch in batched(zip(wanted, decoded, strict=True), _CLIPS_AT_ONCE):
            clips = []
            for visit, found in batch:
                if isinstance(found, VideoError):
                    stored.unreadable[dataset.videos[visit[0]]] = found.cause
                else:
                    entry = Entry(cache, name(visit), encoder.device)
                    clips.append(Clip(encoder, partial(torch.as_tensor, found), shape[2], entry))
            encode_together(clips)
            yield from [None] * len(batch)

    own = visits[runner.rank :: runner.world_size]
    lacking = [visit for visit in own if not cache.read(name(visit))]
    count = sum(all_gather_object(len(lacking)))
    runner.logger.info(
        f'Using the stored features of {len(visits):,} clips in {store_folder()}. {count:,} are '
        f'still to encode, and take {decimal(count * shape[2] * size)}.'
    )
    cache.check_room(count * shape[2] * size)
    _in_step(runner, encoded(lacking), len(lacking))
    if runner.world_size > 1:
        # What is left is unreadable, or was stored on a disk that this rank doesn't see.
        left = [visit for visit in visits if not cache.has(name(visit))]
        _in_step(runner, encoded(left), len(left))
    if any(not (cache.has(name(it)) or dataset.videos[it[0]] in stored.unreadable) for it in own):
        raise InputError(
            f"The features can't all be kept in {store_folder()}. {WAY_OUT} If they are past its "
            f'limit, raise {LIMIT_VARIABLE}.'
        )
    dataset.pipeline = stored


def _in_step(runner: Runner, work: Iterator[None], count: int) -> None:
    """Do this rank's work, keeping pace with the other ranks and logging the time left."""
    most = max(all_gather_object(count))
    start = logged = monotonic()
    for done in range(1, most + 1):
        next(work, None)
        if done % _CLIPS_BETWEEN_BARRIERS == 0 or done == most:
            barrier()
        if monotonic() - logged > _SECONDS_BETWEEN_LINES:
            logged = monotonic()
            left = timedelta(seconds=round((logged - start) * (most - done) / done))
            runner.logger.info(f'Encoded {done:,} of {most:,} clips on each rank, {left} left.')
