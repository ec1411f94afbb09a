"""An open video, decoded from start to end: the reading that is right for every file."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import av
from av.container import InputContainer

from mmovar.video.container import open_stream
from mmovar.video.errors import VideoError, VideoWarning
from mmovar.video.picture import Display
from mmovar.video.source import NOTICEABLE, Source

DEFAULT_RATE = Fraction(25)
# A stream with no rate of its own reports its clock's, which ticks in milliseconds or faster.
_CLOCK_RATE = 1000
# Broadcast streams restart their clock where recordings were joined.
_BROADCAST_FORMATS = ('mpeg', 'mpegts')
# FFmpeg takes a clock that goes back for one that has wrapped, and so adds up to 26.5 hours.
_LONGEST_BROADCAST = 13 * 3600


@dataclass
class Decoder:
    """A video stream, its frame size as stored, and its first frame once that is decoded."""

    source: Source
    container: InputContainer
    stream: av.VideoStream
    width: int
    height: int
    cut_short: bool
    warned: bool = False
    first: av.VideoFrame | None = None

    @cached_property
    def display(self) -> Display:
        assert self.first is not None
        stored = self.height, self.width
        return Display(self.source.name, self.first, stored, self.stream.sample_aspect_ratio)

    @property
    def stated_rate(self) -> Fraction | None:
        """The frame rate in the header, if it is a credible one."""
        rates = (self.stream.guessed_rate, self.stream.average_rate)
        return next((rate for rate in rates if rate and rate < _CLOCK_RATE), None)

    @property
    def usual_step(self) -> Fraction:
        return 1 / (self.stated_rate or DEFAULT_RATE)

    @property
    def stated_duration(self) -> float | None:
        """The seconds in the header, unless a clock that was reset has spoilt them."""
        seconds = (self.container.duration or 0) / av.time_base
        return seconds if seconds and not self._is_reset(seconds) else None

    @property
    def delay(self) -> Fraction:
        """How long after the file's start a player shows the first frame."""
        own, tick = self.stream.start_time, self.stream.time_base
        if own is None or tick is None or (earliest := self.container.start_time) is None:
            return Fraction(0)
        delay = own * tick - Fraction(earliest, av.time_base)
        return delay if delay > NOTICEABLE and not self._is_reset(delay) else Fraction(0)

    def mean_rate(self, num_frames: int, span: Fraction) -> Fraction:
        """Give the rate of frames whose first and last lie ``span`` seconds apart."""
        stated = self.stated_rate
        # Timestamps are rounded, so the header is the more exact wherever they bear it out.
        if stated and abs(stated * span - (num_frames - 1)) < 1.5:
            return stated
        return (num_frames - 1) / span if span else DEFAULT_RATE

    def packets(self) -> Iterator[av.Packet]:
        """Yield the stream's packets from the current position."""
        for packet in self.container.demux(self.stream):
            if packet.size and not (packet.is_corrupt and self.cut_short):
                yield packet

    def decode_first(self, packet: av.Packet) -> None:
        """Set `first` from the opening packet, even if it is hidden, and reset the decoder."""
        shown = av.Packet(packet.size)
        shown.update(bytes(packet))
        frames = [*(self._try_decode(shown) or ()), *(self._try_decode(None) or ())]
        self.stream.codec_context.flush_buffers()
        self.first = frames[0] if frames else None

    def estimate_length(self) -> int:
        """Guess the number of frames, at least 1. This may use up the packets."""
        if bounds := self.source.bounds:
            start, end = (math.ceil(time / self.usual_step) for time in bounds)
            return max(end - start, 1)
        length = 0
        with suppress(av.FFmpegError, OSError):
            for packet in self.packets():
                # Xvid marks a dropped frame with a single byte.
                length += packet.size > 1 and not packet.is_discard
        return max(length, 1)

    def frames(self) -> Iterator[tuple[Fraction, av.VideoFrame]]:
        """Yield every frame, at least one, with a player's time in seconds. Times rise."""
        return self.source.keep(self.uncut_frames(), self.usual_step)

    def uncut_frames(self) -> Iterator[tuple[Fraction, av.VideoFrame]]:
        """Likewise, but of the whole file even if a segment was named."""
        format_name = self.container.format.name
        usual_step = self.usual_step
        time, previous = None, None
        for frame in self._decode():
            # AVI stores no display times, but its frames leave the decoder in step with packets.
            stamp = frame.dts if format_name == 'avi' else frame.pts
            step = usual_step
            if stamp is not None and previous is not None and stamp > previous:
                step = (stamp - previous) * (self.stream.time_base or usual_step)
            step = usual_step if self._is_reset(step) else step
            time = self.delay if time is None else time + step
            previous, self.first = stamp, self.first or frame
            yield time, frame
        if time is None:
            fault = 'cut short' if self.cut_short else 'damaged, encrypted or without frames'
            raise VideoError(self.source, f'no frame can be decoded: the file is {fault}.')

    def warn(self, fault: str) -> None:
        if not self.warned:
            self.warned = True
            message = f'{self.source}: the file is {fault}; using the frames that it has.'
            warnings.warn(message, VideoWarning, stacklevel=2)

    def _is_reset(self, seconds: float | Fraction) -> bool:
        return seconds > _LONGEST_BROADCAST and self.container.format.name in _BROADCAST_FORMATS

    def _decode(self) -> Iterator[av.VideoFrame]:
        fault, playable = 'cut short' if self.cut_short else None, False
        for frames in self._decode_packets():
            if frames is None or any(frame.is_corrupt for frame in frames):
                fault = fault or 'damaged or cut short'
            playable = playable or bool(frames)
            # A file with no frame at all gets an error instead.
            if fault and playable:
                self.warn(fault)
            yield from frames or ()

    def _decode_packets(self) -> Iterator[list[av.VideoFrame] | None]:
        """Yield each packet's frames, or None where the file can't be read."""
        try:
            for position, packet in enumerate(self.packets()):
                if position == 0 and packet.is_discard:
                    self.decode_first(packet)
                yield self._try_decode(packet)
        except (av.FFmpegError, OSError):
            yield None
        yield self._try_decode(None)

    def _try_decode(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        try:
            return self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            return None


@contextmanager
def open_decoder(source: Source) -> Iterator[Decoder]:
    with open_stream(source) as (container, stream, cut_short):
        codec = stream.codec_context
        try:
            yield Decoder(source, container, stream, codec.width, codec.height, cut_short)
        except av.FFmpegError as error:
            raise VideoError(source, f"the video can't be decoded ({error.strerror}).") from error
