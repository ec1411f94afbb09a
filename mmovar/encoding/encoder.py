"""The one step from pixels to features, and the cache in front of it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from mmovar.encoding.batching import Batcher
from mmovar.encoding.digests import pipeline_digest, weights_digest
from mmovar.encoding.runtimes.precisions import Runtime
from mmovar.encoding.streams import THREADS
from mmovar.encoding.track import FeatureTrack, Frames, Place, each_part
from mmovar.layers.precision import as_on_a_cpu
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.batches import features_by_name, named_features
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.store.cache import Cache


class Entry:
    """The known features of a source or a stretch of one, by their frames, and their file.

    New ones stay on the device that made them, and stored ones are moved to ``device``.
    """

    def __init__(
        self,
        cache: Cache | None = None,
        name: str | None = None,
        device: torch.device | str = 'cpu',
    ) -> None:
        self._cache, self._name = cache or Cache(), name
        arrays = self._cache.read(name)
        numbers = arrays.pop('numbers', np.empty(0)).tolist()
        parts = {key: torch.from_numpy(array).to(device) for key, array in arrays.items()}
        self._rows = {
            tuple(frames): {key: part[row] for key, part in parts.items()}
            for row, frames in enumerate(numbers)
        }
        self._saved = len(self._rows)

    def __contains__(self, place: Place) -> bool:
        return place.frames in self._rows

    def __getitem__(self, place: Place) -> VideoFeatures:
        return features_by_name(self._rows[place.frames])

    def __setitem__(self, place: Place, features: VideoFeatures) -> None:
        named = named_features(features)
        is_stored = self._cache.folder and self._name
        self._rows[place.frames] = {k: _compact(k, named[k]) for k in named} if is_stored else named

    def track(self) -> FeatureTrack:
        """Return all that is known, in the order of the frames."""
        return FeatureTrack((place, self[place]) for place in map(Place, sorted(self._rows)))

    def save(self) -> None:
        if len(self._rows) > self._saved and self._cache.folder:
            rows = list(self._rows.values())
            arrays = {key: torch.stack([row[key] for row in rows]).cpu().numpy() for key in rows[0]}
            self._cache.write(self._name, dict(arrays, numbers=np.array(list(self._rows))))
            self._saved = len(rows)


class Encoder:
    """A recognizer's video side, which must be in evaluation mode. ``title`` is for people.

    Attributes:
        sees_frames_alone: Whether a frame's features are the same in any clip.
        lanes: How many videos to work on at once, so that the device is kept busy.
    """

    def __init__(
        self, recognizer: OpenVocabRecognizer, title: str, runtime: Runtime | None = None
    ) -> None:
        self.recognizer, self.title = recognizer, title
        self.runtime = runtime or Runtime(recognizer)
        self.device: torch.device = recognizer.data_preprocessor.device
        self.sees_frames_alone: bool = getattr(recognizer.backbone, 'sees_frames_alone', False)
        self.lanes = THREADS if self.device.type == 'cuda' else 1
        self.batcher = Batcher(self._encode_batch, self.device)

    def encode(
        self, videos: Sequence[Tensor], request: FeatureRequest | None = None
    ) -> VideoFeatures:
        """Encode videos of uint8 ``[views, 3, T, height, width]``, one clip for each view."""
        clips, request = torch.cat(list(videos)), request or self.recognizer.request
        if not self.sees_frames_alone:
            return self.batcher(clips, request)
        distinct, places = _distinct_frames(clips)
        return each_part(self.batcher(distinct, request), lambda part: part[places, 0])

    def complete(
        self, wanted: Iterable[tuple[Entry, Frames]], request: FeatureRequest | None = None
    ) -> None:
        """Encode, as one batch, the frames that their entries lack, whatever their sources."""
        missing = {
            (entry, frames.place.frames): frames
            for entry, frames in wanted
            if frames.place not in entry
        }
        rows = [(entry, each.place, each.pixels()) for (entry, _), each in missing.items()]
        # Stacking would pad clips of different sizes, which a pipeline with no crop gives.
        for (views, *_), group in groupby(rows, key=lambda row: row[2].shape):
            entries, places, pixels = zip(*group, strict=True)
            named = named_features(self.encode(pixels, request))
            parts = {key: part.split(views) for key, part in named.items()}
            for row, (entry, place) in enumerate(zip(entries, places, strict=True)):
                entry[place] = features_by_name({key: parts[key][row] for key in parts})

    def cache(
        self,
        steps: Iterable[Any],
        shape: Sequence[int],
        use: str,
        request: FeatureRequest | None = None,
        folder: Path | None = None,
    ) -> tuple[Cache, int]:
        """Return the cache for the pixels that some steps make, and the bytes that a frame takes.

        Args:
            steps: Built transforms, and whatever else the pixels depend on.
            shape: That of a clip's pixels, ``[views, 3, T, height, width]``.
            use: For people.
            request: By default, what the neck and the head need.
            folder: A place outside the store, to which only this encoder writes.
        """
        views, _, frames, *sides = shape
        frames = 1 if self.sees_frames_alone else frames
        noise = np.random.RandomState(0).randint(256, size=(1, 3, frames, *sides))
        with as_on_a_cpu():  # So that all devices find the same cache.
            pixels = torch.from_numpy(noise).byte()
            named = named_features(self._encode_batch(pixels, request or self.recognizer.request))
            weights = '' if folder else self._weights  # Threads take turns here, so one hashes.
        size = views * sum(_compact(key, named[key]).nbytes for key in named) // frames
        if folder:
            return Cache(folder), size
        recipe = self.runtime.recipe(request or self.recognizer.request)
        key = f'{weights} {pipeline_digest(steps)} {recipe} {list(named)}'
        title = f'{", ".join(filter(None, [self.title, use, recipe]))}: {", ".join(named)}'
        probe = torch.cat([part.flatten() for part in named.values()]).cpu().numpy()
        return Cache.find(key, probe, title), size

    @torch.no_grad()
    def _encode_batch(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        batch = self.recognizer.data_preprocessor(dict(inputs=[clips], data_samples=None))
        return each_part(self.runtime.encode(batch['inputs'], request), Tensor.float)

    @cached_property
    def _weights(self) -> str:
        return weights_digest(self.recognizer.backbone.state_dict().values())


def _compact(name: str, feature: Tensor) -> Tensor:
    """Patches and tokens are most of the store, and are kept in half precision where they fit."""
    return half if name != 'frames' and (half := feature.half()).isfinite().all() else feature


def _distinct_frames(clips: Tensor) -> tuple[Tensor, Tensor]:
    """Split clips ``[B, 3, T, h, w]`` into a clip for each distinct frame, and places ``[B, T]``.

    Pixels are compared, and not frame numbers, since a frame's crops differ.
    """
    frames = rearrange(clips, 'b c t h w -> (b t) c h w')
    first_rows: dict[bytes, int] = {}
    rows = [first_rows.setdefault(frame.numpy().tobytes(), n) for n, frame in enumerate(frames)]
    kept, places = torch.tensor(rows).unique(return_inverse=True)
    return (frames if len(kept) == len(frames) else frames[kept])[:, :, None], places.view(
        len(clips), -1
    )
