"""Batches that suit a device, filled from every thread that has something to encode."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor

from mmovar.encoding.track import each_part, joined
from mmovar.errors import InputError
from mmovar.models import FeatureRequest, VideoFeatures

_LEAST_FRAMES, _MOST_FRAMES, _FRAMES_PER_GIB = 16, 256, 16


class _Order(NamedTuple):
    clips: Tensor
    request: FeatureRequest
    features: Future[VideoFeatures]


class Batcher:
    """Threads leave their clips, and whichever has the turn encodes all that wait.

    Attributes:
        frames: The most in a batch. It halves whenever the device runs out of memory.
    """

    def __init__(
        self, encode: Callable[[Tensor, FeatureRequest], VideoFeatures], device: torch.device
    ) -> None:
        self.encode, self._device, self.frames = encode, device, _LEAST_FRAMES
        if device.type == 'cuda':
            fit = _FRAMES_PER_GIB * torch.cuda.mem_get_info(device)[0] // 2**30
            self.frames = min(max(fit, _LEAST_FRAMES), _MOST_FRAMES)
        self._waiting, self._turn = deque[_Order](), Lock()

    def __call__(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        """Encode uint8 ``[B, 3, T, height, width]``."""
        self._waiting.append(own := _Order(clips, request, Future()))
        while not own.features.done():
            with self._turn:
                if not own.features.done():
                    self._serve(self._next_orders())
        return own.features.result()

    def _next_orders(self) -> list[_Order]:
        orders = [first := self._waiting.popleft()]
        room = self.frames // first.clips.shape[2] - len(first.clips)
        while self._waiting and (room := room - len((order := self._waiting[0]).clips)) >= 0:
            if (order.clips.shape[1:], order.request) != (first.clips.shape[1:], first.request):
                break
            orders.append(self._waiting.popleft())
        return orders

    def _serve(self, orders: list[_Order]) -> None:
        try:
            clips = torch.cat([order.clips.to(self._device) for order in orders])
            features, stop = self._in_parts(clips, orders[0].request), 0
        except BaseException as error:  # Each thread raises it for itself.
            for order in orders:
                order.features.set_exception(error)
            return
        for order in orders:
            rows = slice(stop, stop := stop + len(order.clips))
            order.features.set_result(each_part(features, lambda part, rows=rows: part[rows]))  # type: ignore[misc]

    def _in_parts(self, clips: Tensor, request: FeatureRequest) -> VideoFeatures:
        parts, length = [], clips.shape[2]
        while len(clips):
            count = min(max(self.frames // length, 1), len(clips))
            try:
                parts.append(self.encode(clips[:count], request))
                clips = clips[count:]
            except RuntimeError as error:  # Apple's GPU has no class of its own for it.
                if 'out of memory' not in str(error):
                    raise
                if count == 1:
                    raise InputError(
                        f'{self._device} has no memory left for {length} frame(s). Stop other '
                        'programs on it, or use --device cpu.'
                    ) from error
                self.frames = count * length // 2
        return parts[0] if len(parts) == 1 else joined(parts)
