"""Stand-ins for a backbone that compute with fewer bits."""

import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmovar.errors import InputError, WeightsError
from mmovar.extras import require
from mmovar.features.identity import weights_digest
from mmovar.features.store import Shelf
from mmovar.inference.fast import merging
from mmovar.inference.frames import combine
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.batches import features_by_name, named_features

_Encode = Callable[[Tensor], VideoFeatures]
_MODEL, _REFUSAL = 'model', 'refusal'
# Real frames keep a cosine of about 0.97, so a probe below this shows a model that is spoilt.
_LEAST_COSINE = 0.95


def with_fewer_bits(backbone: nn.Module, device: torch.device, title: str) -> 'LowPrecision':
    """Return the stand-in that suits the device. ``title`` names the model for people."""
    return Int8Backbone(backbone, title) if device.type == 'cpu' else HalfBackbone(backbone)


class LowPrecision(nn.Module, ABC):
    """A backbone for inference alone."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.exact: Any = backbone
        self.sees_frames_alone = getattr(backbone, 'sees_frames_alone', False)

    @abstractmethod
    def recipe(self, request: FeatureRequest) -> str:
        """Say, for the store, how the features that it gave for this request were made."""


class HalfBackbone(LowPrecision):
    """Half precision, for a GPU."""

    def recipe(self, request: FeatureRequest) -> str:
        return 'float16'

    def extract(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        with torch.autocast(clips.device.type, torch.float16):
            return features_by_name(named_features(self.exact.extract(clips, request)))


class Int8Backbone(LowPrecision):
    """8-bit integers, and merged tokens where they will do, for a CPU.

    The model is built on first use, and kept in the feature store.
    """

    def __init__(self, backbone: Any, title: str) -> None:
        require('onnx')
        # ONNX Runtime reads this when it is imported, and would otherwise report to its makers.
        os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
        super().__init__(backbone)
        self._title = title
        self._encoders: dict[tuple[torch.Size, FeatureRequest], _Encode] = {}
        self._last: tuple[Tensor, FeatureRequest, VideoFeatures] | None = None
        self._refused: set[FeatureRequest] = set()

    def recipe(self, request: FeatureRequest) -> str:
        if request in self._refused:
            return 'float32'
        return 'int8, merged tokens' if merging.can_merge(self.exact, request) else 'int8'

    def extract(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        def encode_clip(clip: Tensor) -> VideoFeatures:
            pieces = clip.split(1, dim=2) if self.sees_frames_alone else [clip]
            each = [self._encode(piece, request) for piece in pieces]
            return combine(each, lambda *parts: torch.cat(parts, dim=1))

        return combine(list(map(encode_clip, clips.split(1))), lambda *parts: torch.cat(parts))

    def _encode(self, piece: Tensor, request: FeatureRequest) -> VideoFeatures:
        # Along a still video, one window is the same as the one before.
        if (last := self._last) and last[1] == request and torch.equal(last[0], piece):
            return last[2]
        if (key := (piece.shape, request)) not in self._encoders:
            self._encoders[key] = self._encoder(*key)
        features = self._encoders[key](piece)
        self._last = piece, request, features
        return features

    @torch.inference_mode(False)  # The exporter can't trace inference tensors.
    @torch.no_grad()
    def _encoder(self, shape: torch.Size, request: FeatureRequest) -> _Encode:
        from mmovar.inference.fast import int8

        exact = partial(self.exact.extract, request=request)
        probe = torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
        expected = named_features(exact(probe))
        weights = weights_digest(self.exact.state_dict().values())
        key = f'{weights} {shape} {request} {int8.RECIPE} {merging.RECIPE}'
        values = torch.cat([feature.flatten() for feature in expected.values()]).numpy()

        @cache
        def build() -> bytes:
            print(f'Building the int8 encoder of {self._title}, once.', file=sys.stderr)
            built = int8.build(_Features(self.exact, request).eval(), probe)
            _check_alike(int8.Session(built)(probe), list(expected.values()))
            return built

        def model() -> bytes:
            try:
                return _stored(Shelf.find(key, values, f'{self._title}: the int8 encoder'), build)
            except InputError as error:
                warnings.warn(f'{error} Going on without storing the int8 encoder.', stacklevel=2)
                return build()

        try:
            session = int8.Session(model())
        except WeightsError as error:
            warnings.warn(f'{error} --fast goes on without int8.', stacklevel=2)
            self._refused.add(request)
            return exact
        return lambda piece: features_by_name(dict(zip(expected, session(piece), strict=True)))


class _Features(nn.Module):
    def __init__(self, backbone: Any, request: FeatureRequest) -> None:
        super().__init__()
        self.backbone, self.request = backbone, request

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        if merging.can_merge(self.backbone, self.request):
            return (merging.embed_frame(self.backbone, clips),)
        return tuple(named_features(self.backbone.extract(clips, self.request)).values())


def _stored(shelf: Shelf, build: Callable[[], bytes]) -> bytes:
    """Finding that a model can't be built takes as long as building it, so that is kept too."""
    if (refusal := shelf.read(_REFUSAL)) is not None:
        raise WeightsError(refusal.item())
    if (model := shelf.read(_MODEL)) is None:
        try:
            shelf.write(_MODEL, model := np.frombuffer(build(), np.uint8))
        except WeightsError as error:
            shelf.write(_REFUSAL, np.array(str(error)))
            raise
    return model.tobytes()


def _check_alike(rounded: list[Tensor], exact: list[Tensor]) -> None:
    for ours, theirs in zip(rounded, exact, strict=True):
        if not (cosine := torch.cosine_similarity(ours, theirs, dim=-1).mean()) >= _LEAST_COSINE:
            raise WeightsError(
                f"Rounding or merging moves this model's features to a cosine of {cosine:.2f}."
            )
