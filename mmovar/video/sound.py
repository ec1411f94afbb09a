"""Carry a video's sound into a copy of it."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Discard

from mmovar.video.container import open_stream
from mmovar.video.source import NOTICEABLE, Source

_RATE = 48_000
# Audio is decoded from a little earlier, since seeking is rough.
_RUN_UP = 2


class Sound:
    """Writes a source's first sound track as AAC, in step with the pictures, if it has one."""

    def __init__(self, source: Source, container: OutputContainer) -> None:
        self._container, self._written = container, 0
        self._pieces = iter(()) if source.is_stills else _pieces(source)
        self._next = next(self._pieces, None)
        self._stream = self._next and container.add_stream('aac', _RATE, layout='stereo')

    def write_until(self, time: Fraction) -> None:
        stop = round(time * _RATE)
        while self._next and self._written < stop:
            first, samples = self._next
            # Clocks are coarser than samples, so only a real pause is filled.
            if first - self._written > NOTICEABLE * _RATE * bool(self._written):
                self._write(
                    np.zeros((2, min(first - self._written, stop - self._written, _RATE)), 'f4')
                )
                continue
            taken = stop - self._written
            self._write(samples[:, :taken])
            rest = first + taken, samples[:, taken:]
            self._next = rest if rest[1].size else next(self._pieces, None)

    def close(self) -> None:
        if self._stream:
            self._container.mux(self._stream.encode(None))

    def _write(self, samples: np.ndarray) -> None:
        assert self._stream
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), 'fltp', 'stereo')
        frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._written
        self._container.mux(self._stream.encode(frame))
        self._written += samples.shape[1]


def _pieces(source: Source) -> Iterator[tuple[int, np.ndarray]]:
    """Yield samples ``[2, N]``, after the first one's number from the source's start.

    Damaged sound ends there, and costs no picture.
    """
    with open_stream(source) as (container, _, _), suppress(av.FFmpegError, ValueError):
        if not (tracks := [each for each in container.streams.audio if each.codec_context]):
            return
        tracks[0].discard, start = Discard.default, source.span[0] if source.span else 0
        origin = (container.start_time or 0) / av.time_base + start
        if start > _RUN_UP:
            with suppress(av.FFmpegError):
                container.seek(round((origin - _RUN_UP) * av.time_base))
        resampler = av.AudioResampler('fltp', 'stereo', _RATE)
        for decoded in container.decode(tracks[0]):
            for frame in resampler.resample(decoded):
                first = round(((frame.time or 0) - origin) * _RATE)
                if (samples := frame.to_ndarray()[:, max(-first, 0) :]).size:
                    yield max(first, 0), samples
