"""Run a recognizer's backbone as it is, or with fewer bits."""

import sys
import time
import timeit
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmovar.encoding.digests import weights_digest
from mmovar.encoding.runtimes import merging
from mmovar.encoding.runtimes.session import MODEL, Session
from mmovar.encoding.track import joined
from mmovar.errors import InputError, WeightsError, require
from mmovar.models import FeatureRequest, VideoFeatures
from mmovar.models.batches import features_by_name, named_features
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.ops.gpu.availability import gpu_problem
from mmovar.store.cache import Cache

_Encode = Callable[[Tensor], VideoFeatures]
_REFUSAL = 'refusal'
# Real frames keep a cosine of about 0.97, so a probe below this shows a model that is spoilt.
_LEAST_COSINE = 0.95
_LEAST_TIMED_SECONDS = 0.02


def pick_device(name: str | None) -> torch.device:
    if name is None:
        if problem := gpu_problem():
            warnings.warn(f'Running on the CPU. {problem}', stacklevel=2)
            return torch.device('cpu')
        if torch.cuda.is_available():
            return torch.device('cuda')
        return torch.device('mps' if torch.backends.mps.is_available() else 'cpu')
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except Exception as error:  # Each missing back end raises its own kind.
        raise InputError(
            f"PyTorch can't compute on the device {name!r} here. Use cpu, or a GPU such as cuda:0."
        ) from error
    return probe.device


class Runtime:
    """The recognizer's own: single precision, or half on a GPU."""

    def __init__(self, recognizer: OpenVocabRecognizer) -> None:
        self.recognizer = recognizer

    def encode(self, inputs: Tensor, request: FeatureRequest) -> VideoFeatures:
        """Encode normalised ``[videos, views, 3, T, height, width]``, one clip for each view."""
        return self.recognizer.encode(inputs, request)

    def recipe(self, request: FeatureRequest) -> str:
        """Say how the features that it gave for this request differ from exact ones."""
        return ''


class Int8Runtime(Runtime):
    """8-bit integers, and merged tokens where they will do, for a CPU.

    The model is built on first use, and kept in the cache.
    """

    def __init__(self, recognizer: OpenVocabRecognizer, title: str) -> None:
        require('onnx')
        self._backbone, self._title = recognizer.backbone, title
        self._encoder = cache(self._build)
        self._refused: set[FeatureRequest] = set()

    def encode(self, inputs: Tensor, request: FeatureRequest) -> VideoFeatures:
        def encode_clip(clip: Tensor) -> VideoFeatures:
            is_alone = getattr(self._backbone, 'sees_frames_alone', False)
            pieces = clip.split(1, dim=2) if is_alone else [clip]
            return joined([self._encoder(each.shape, request)[0](each) for each in pieces], dim=1)

        return joined(list(map(encode_clip, inputs.flatten(0, 1).split(1))))

    def cache_for(self, shape: torch.Size, request: FeatureRequest) -> Cache | None:
        """Return where the built model is, unless it was refused."""
        return self._encoder(shape, request)[1]

    def recipe(self, request: FeatureRequest) -> str:
        if request in self._refused:
            return 'float32'
        return 'int8, merged tokens' if merging.can_merge(self._backbone, request) else 'int8'

    @torch.inference_mode(False)  # The exporter can't trace inference tensors.
    @torch.no_grad()
    def _build(self, shape: torch.Size, request: FeatureRequest) -> tuple[_Encode, Cache | None]:
        from mmovar.encoding.runtimes import int8

        exact = partial(self._backbone.extract, request=request)
        probe = torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
        expected = named_features(exact(probe))
        weights = weights_digest(self._backbone.state_dict().values())
        vectors = torch.backends.cpu.get_cpu_capability()
        key = f'{weights} {shape} {request} {int8.RECIPE} {merging.RECIPE} {vectors}'
        values = torch.cat([feature.flatten() for feature in expected.values()]).numpy()

        @cache
        def build() -> bytes:
            print(f'Building the int8 encoder of {self._title}, once.', file=sys.stderr)
            built = int8.build(_Features(self._backbone, request).eval(), probe)
            rounded = _on_tensors(built, list(expected))
            _check_alike(named_features(rounded(probe)), expected)
            _check_sooner(rounded, exact, probe)
            return built

        stored = Cache.find(key, values, f'{self._title}: the int8 encoder')
        try:
            rounded = _on_tensors(_stored(stored, build), list(expected))
        except WeightsError as error:
            warnings.warn(f'{error} --fast goes on without int8.', stacklevel=2)
            self._refused.add(request)
            return exact, None
        return rounded, stored


def _on_tensors(model: bytes, names: list[str]) -> _Encode:
    session = Session(model, torch.get_num_threads())
    return lambda clip: features_by_name(
        dict(zip(names, map(torch.from_numpy, session(clip.numpy())), strict=True))
    )


class _Features(nn.Module):
    def __init__(self, backbone: Any, request: FeatureRequest) -> None:
        super().__init__()
        self.backbone, self.request = backbone, request

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        if merging.can_merge(self.backbone, self.request):
            return (merging.embed_frame(self.backbone, clips),)
        return tuple(named_features(self.backbone.extract(clips, self.request)).values())


def _stored(store: Cache, build: Callable[[], bytes]) -> bytes:
    """Finding that a model can't be built takes as long as building it, so that is kept too."""
    if not (arrays := store.read(MODEL)):
        try:
            arrays = {MODEL: np.frombuffer(build(), np.uint8)}
        except WeightsError as error:
            arrays = {_REFUSAL: np.frombuffer(str(error).encode(), np.uint8)}
        store.write(MODEL, arrays)
    if _REFUSAL in arrays:
        raise WeightsError(arrays[_REFUSAL].tobytes().decode())
    return arrays[MODEL].tobytes()


def _check_sooner(rounded: _Encode, exact: _Encode, probe: Tensor) -> None:
    """Processor time, which other programs' load hardly moves."""
    ours, theirs = (
        min(timeit.repeat(partial(encode, probe), timer=time.process_time, repeat=3, number=1))
        for encode in (rounded, exact)
    )
    if ours > theirs > _LEAST_TIMED_SECONDS:
        raise WeightsError('On this processor, int8 is slower than float32.')


def _check_alike(rounded: dict[str, Tensor], exact: dict[str, Tensor]) -> None:
    for ours, theirs in zip(rounded.values(), exact.values(), strict=True):
        if not (cosine := torch.cosine_similarity(ours, theirs, dim=-1).mean()) >= _LEAST_COSINE:
            raise WeightsError(
                f"Rounding or merging moves this model's features to a cosine of {cosine:.2f}."
            )
