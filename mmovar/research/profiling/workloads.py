"""What a config asks of its model in training and in inference, with stand-ins for the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS, MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.dataset import Compose
from torch import Tensor

from mmovar.catalog import Vocabulary, build_vocabulary, get_benchmark
from mmovar.config.recognizers import with_training_classes
from mmovar.errors import InputError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.names import RANDOM
from mmovar.video import write_video

_ATTACH = 'mmovar.AttachVocabulary'
_KINETICS_VIDEOS = 240_000


@dataclass(frozen=True)
class Workload:
    """One pass of one config.

    Attributes:
        loader: The settings of its data loader.
        pipeline: That loader's transforms.
        video: The file that stands for every video.
        videos: The size of the training set, if it is known.
    """

    config: Config
    training: bool
    loader: dict[str, Any]
    pipeline: Compose
    video: Path
    vocabulary: Vocabulary
    videos: int | None

    def build_model(self) -> Any:
        """Build the model with random weights. A shortlist always fills its cap."""
        clip = dict(architecture=CLIPSource(**self.config.model.clip).architecture, weights=RANDOM)
        settings = with_training_classes(self.config.model, lambda: self.vocabulary.names)
        model = MODELS.build({**settings, 'clip': clip})
        if shortlist := getattr(model.neck, 'shortlist', None):
            model.neck.shortlist = lambda prior: prior.argsort(descending=True)[: shortlist.cap]
        return model.train(self.training)

    def decode(self) -> Tensor:
        """Return the video's views, as uint8 ``[views, 3, T, height, width]``."""
        start = dict(filename=str(self.video), label=0, start_index=0, modality='RGB')
        return self.pipeline(start)['inputs']

    def batch(self, views: Tensor, clips: int) -> dict[str, Any]:
        """Return what a loader would, with the first view for every clip."""
        metainfo = dict(vocabulary=self.vocabulary, step_seed=0)
        samples = [ActionDataSample(metainfo=dict(metainfo, seed=clip)) for clip in range(clips)]
        return dict(
            inputs=[views[:1]] * clips, data_samples=[sample.set_gt_label(0) for sample in samples]
        )


def make_workload(config: Config, training: bool, video: Path, classes: int | None) -> Workload:
    """Describe a pass, with the config's own classes unless ``classes`` gives their number."""
    loader = config.train_dataloader if training else config.test_dataloader
    vocabulary, videos = _training_set(loader.dataset) if training else (None, None)
    if classes:
        vocabulary = _stand_in_vocabulary(classes, loader.dataset.get('prompts'))
    elif vocabulary is None:
        vocabulary = _attached_vocabulary(config)
    pipeline = Compose([step for step in loader.dataset.pipeline if step['type'] != _ATTACH])
    return Workload(config, training, loader, pipeline, video, vocabulary, videos)


def write_stand_in_video(path: Path) -> Path:
    """Write a pan over blotches at the usual size of a Kinetics copy: 10 s of 340×256."""
    blotches = np.random.default_rng(0).integers(256, size=(32, 80, 3), dtype=np.uint8)
    backdrop = blotches.repeat(8, axis=0).repeat(8, axis=1)
    write_video(path, (backdrop[:, left : left + 340].copy() for left in range(300)), 30)
    return path


def _training_set(dataset: dict[str, Any]) -> tuple[Vocabulary | None, int | None]:
    """Return the classes and the number of videos, as far as they can be known."""
    if dataset['type'] == 'mmovar.BenchmarkDataset':
        benchmark, shots = get_benchmark(dataset['benchmark']), dataset.get('shots', 16)
        name = benchmark.list_name(dataset['subset'], shots, dataset.get('draw', 1))
        vocabulary = benchmark.vocabulary(name, dataset.get('prompts'))
        if name.startswith(('few_shot', 'base_train')):
            return vocabulary, shots * len(vocabulary)
        return vocabulary, _KINETICS_VIDEOS if name == 'train' else None
    with suppress(InputError, FileNotFoundError):
        built = DATASETS.build(dataset)
        return getattr(built, 'vocabulary', None), len(built)
    return None, None


def _attached_vocabulary(config: Config) -> Vocabulary:
    steps: Sequence[dict[str, Any]] = config.get('test_pipeline', ())
    way_out = 'To measure without the classes, give their number with --classes.'
    for step in steps:
        if step['type'] == _ATTACH:
            try:
                return build_vocabulary(step['classes'], step.get('prompts'))
            except InputError as error:
                raise InputError(f'{error}\n{way_out}') from error
    raise InputError(f'{config.filename}: its test_pipeline names no classes. {way_out}')


def _stand_in_vocabulary(classes: int, prompts: Any) -> Vocabulary:
    """Repeat the prompts of Kinetics-400, so that their lengths are realistic."""
    kinetics = build_vocabulary('k400', prompts)
    return Vocabulary(
        tuple(f'class {number}' for number in range(classes)),
        tuple(islice(cycle(kinetics.prompts), classes)),
        tuple(islice(cycle(kinetics.alternatives), classes)),
    )
