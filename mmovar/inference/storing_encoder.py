"""A backbone in front of the feature store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmovar.features.identity import pipeline_digest, weights_digest
from mmovar.features.store import Shelf
from mmovar.inference.fast.backbones import LowPrecision
from mmovar.inference.frames import encode_videos, sees_frames_alone
from mmovar.inference.streams import batched
from mmovar.models import FeatureRequest
from mmovar.models.batches import named_features
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.video import VideoError

Arrays = dict[str, np.ndarray]
"""A video's features by name, each with its views first."""
BATCH_SIZE = 4


def as_tensors(arrays: Arrays, device: torch.device | str = 'cpu') -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


@dataclass(frozen=True)
class Shelves:
    """Where each feature of one encoder and pipeline is kept. A name of None is never there."""

    by_feature: Mapping[str, Shelf]

    def has(self, name: str | None) -> bool:
        return name is not None and all(shelf.has(name) for shelf in self.by_feature.values())

    def read(self, name: str | None) -> Arrays | None:
        """Return all the features, or None if one is missing or damaged."""
        arrays = {}
        for feature, shelf in self.by_feature.items():
            if name is None or (array := shelf.read(name)) is None:
                return None
            arrays[feature] = array
        return arrays

    def write(self, name: str | None, arrays: Arrays) -> None:
        if name is not None:
            for feature, shelf in self.by_feature.items():
                shelf.write(name, arrays[feature])


class StoringEncoder:
    """A recognizer's backbone, which must be in evaluation mode, in front of the store.

    Args:
        recognizer: The model.
        clip_shape: That of a video's pixels, ``[views, 3, T, height, width]``.
        request: By default, what the model's neck and head need.

    Attributes:
        bytes_per_video: What the features of such a video take.
    """

    def __init__(
        self,
        recognizer: OpenVocabRecognizer,
        clip_shape: Sequence[int],
        request: FeatureRequest | None = None,
    ) -> None:
        self.recognizer = recognizer
        self.request = request or recognizer.request
        self.device: torch.device = recognizer.data_preprocessor.device
        views, _, self._num_frames, height, width = clip_shape
        frames = 1 if sees_frames_alone(recognizer) else self._num_frames
        noise = np.random.RandomState(0).randint(256, size=(1, 3, frames, height, width))
        self._probes = self._encode([torch.from_numpy(noise).byte()])
        probe_bytes = sum(compact(name, each).nbytes for name, each in self._probes.items())
        self.bytes_per_video = probe_bytes * views * self._num_frames // frames

    @cached_property
    def _weights(self) -> str:
        return weights_digest(self.recognizer.backbone.state_dict().values())

    def shelves_in(self, folder: Path) -> Shelves:
        """Return shelves outside the store, in a folder that only this encoder writes to."""
        return Shelves({feature: Shelf(folder / feature) for feature in self._probes})

    def shelves(self, transforms: Iterable[Any], view: str = 'test view') -> Shelves:
        """Return the shelves for the pixels that these built transforms make."""
        key = f'{self._weights} {pipeline_digest(transforms)}'
        frames = 'single frames' if self._num_frames == 1 else f'{self._num_frames} frames'
        source = f'{self.recognizer.title}, {frames}, {view}'
        if isinstance(backbone := self.recognizer.backbone, LowPrecision):
            recipe = backbone.recipe(self.request)
            key, source = f'{key} {recipe}', f'{source}, {recipe}'
        return Shelves(
            {
                feature: Shelf.find(f'{key} {feature}', probe.numpy(), f'{source}: {feature}')
                for feature, probe in self._probes.items()
            }
        )

    def store(
        self, videos: Iterable[tuple[str | None, Arrays | Tensor | VideoError]], shelves: Shelves
    ) -> Iterator[Arrays | VideoError]:
        """Encode and store under its name each video that is still pixels. Pass on the others."""
        for batch in batched(videos, BATCH_SIZE):
            encoded = self.encode_each([each for _, each in batch if isinstance(each, Tensor)])
            for name, video in batch:
                if isinstance(video, Tensor):
                    video = next(encoded)
                    shelves.write(name, video)
                yield video

    def encode_each(self, videos: list[Tensor]) -> Iterator[Arrays]:
        """Yield each video's features as they are stored."""
        # Stacking would pad clips of different sizes, which a pipeline with no crop gives.
        for shape, group in groupby(videos, key=lambda views: views.shape):
            alike = list(group)
            features = self._encode(alike)
            for start in range(0, len(alike) * shape[0], shape[0]):
                yield {
                    name: compact(name, feature[start : start + shape[0]]).numpy()
                    for name, feature in features.items()
                }

    @torch.no_grad()
    def _encode(self, videos: list[Tensor]) -> dict[str, Tensor]:
        features = encode_videos(self.recognizer, videos, self.request)
        return {name: each.float().cpu() for name, each in named_features(features).items()}


def compact(name: str, feature: Tensor) -> Tensor:
    """Patches and tokens are most of the store, and are kept in half precision where they fit."""
    half = feature.half()
    return half if name != 'frames' and half.isfinite().all() else feature
