"""Counting and fetching frames without decoding the rest, in files whose packets allow it."""

import math
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, dropwhile, islice

import av
import numpy as np

from mmovar.video.bitstream import PacketKind, is_interlaced, packet_classifier
from mmovar.video.decoder import Decoder
from mmovar.video.picture import Display

# These store a display time for each packet. Elsewhere FFmpeg guesses some, or can't seek by them.
_TIMED_FORMATS = ('mov', 'matroska')
# Twice as many frames as H.264 and HEVC may store before one that is shown earlier.
_REORDERING = 32


class MisleadingIndex(Exception):
    """The codec contradicts the packets, so the file has to be read in order."""


@dataclass(frozen=True)
class PacketIndex:
    """Where each frame lies. A position counts the scanned packets in stored order.

    Attributes:
        stamps: The display timestamp at each position.
        positions: The position of each frame, in display order.
        entries: The positions at which decoding can start.
        origin: The timestamp from which times count.
    """

    decoder: Decoder
    stamps: np.ndarray
    positions: np.ndarray
    entries: np.ndarray
    origin: Fraction

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def display(self) -> Display:
        return self.decoder.display

    @property
    def rate(self) -> Fraction:
        return self.decoder.mean_rate(len(self), self.time_of(len(self) - 1) - self.time_of(0))

    def time_of(self, number: int) -> Fraction:
        """Give the time at which a frame is shown, or for one past the last, the end."""
        if number == len(self):
            return self.time_of(number - 1) + self.decoder.usual_step
        ticks = max(int(self.stamps[self.positions[number]]) - self.origin, Fraction(0))
        return ticks * (self.decoder.stream.time_base or Fraction(0))

    def fetch(self, numbers: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield the frames of these distinct, rising numbers, or raise `MisleadingIndex`."""
        positions = self.positions[numbers]
        wanted = dict(zip(self.stamps[positions].tolist(), numbers, strict=True))
        try:
            for first, last in self._runs(positions):
                previous = None
                for frame in self._decode_run(first, last, wanted):
                    disordered = frame.pts is None or (
                        previous is not None and frame.pts <= previous
                    )
                    if disordered or frame.is_corrupt:
                        raise MisleadingIndex
                    previous = frame.pts
                    if frame.pts in wanted:
                        yield wanted.pop(frame.pts), frame
        except (av.FFmpegError, OSError) as error:
            raise MisleadingIndex from error
        if wanted:
            raise MisleadingIndex

    def _runs(self, positions: np.ndarray) -> list[list[int]]:
        """Give the first and last position of each stretch that has to be decoded."""
        # By display time: a frame stored after an entry but shown before it needs the one before.
        slots = np.searchsorted(self.stamps[self.entries], self.stamps[positions], side='right') - 1
        runs: list[list[int]] = []
        for first, last in zip(self.entries[slots].tolist(), positions.tolist(), strict=True):
            if runs and first <= runs[-1][1]:
                runs[-1][1] = max(runs[-1][1], last)
            else:
                runs.append([first, last])
        return runs

    def _decode_run(self, first: int, last: int, wanted: dict[int, int]) -> Iterator[av.VideoFrame]:
        codec, start = self.decoder.stream.codec_context, int(self.stamps[first])
        # In HEVC a higher temporal layer may still refer to a "non-reference" frame.
        may_skip = codec.name == 'h264'
        self.decoder.container.seek(start, stream=self.decoder.stream)
        # A seek may land on an earlier entry.
        packets = dropwhile(lambda packet: packet.pts != start, self.decoder.packets())
        for packet in islice(packets, last - first + 1):
            codec.skip_frame = 'NONREF' if may_skip and packet.pts not in wanted else 'DEFAULT'
            yield from codec.decode(packet)
        yield from codec.decode(None)


def build_index(decoder: Decoder) -> PacketIndex | None:
    """Scan the packets, or give None unless each is one whole frame with a time of its own."""
    codec = decoder.stream.codec_context
    classify = packet_classifier(codec)
    tick, bounds = decoder.stream.time_base, decoder.source.bounds
    if not classify or not tick or decoder.cut_short:
        return None
    if not decoder.container.format.name.startswith(_TIMED_FORMATS):
        return None

    times, entries, shown = array('q'), array('q'), array('b')
    try:
        packets = decoder.packets()
        if bounds:
            if (first_stamp := next(decoder.uncut_frames())[1].pts) is None:
                return None
            origin: int = first_stamp
            start, end = (origin + max((time - decoder.delay) // tick, 0) for time in bounds)
            packets = _packets_around(decoder, classify, origin, start, end)
        for packet in packets:
            kind = classify(packet)
            if kind is PacketKind.UNSOUND or packet.pts is None or packet.is_corrupt:
                return None
            if not times and not bounds:
                decoder.decode_first(packet)
            if kind is PacketKind.ENTRY:
                entries.append(len(times))
            times.append(packet.pts)
            # An edit list hides frames that later ones still refer to.
            shown.append(not packet.is_discard)
    except (av.FFmpegError, OSError):
        return None
    # Sound packets can still be encrypted, or of a profile that the codec lacks.
    if not decoder.first or decoder.first.is_corrupt or is_interlaced(codec, decoder.first):
        return None
    if not entries or entries[0] != 0:
        return None

    stamps, starts = np.asarray(times), np.asarray(entries)
    order = np.argsort(stamps, kind='stable')
    positions = order[np.asarray(shown, dtype=bool)[order]]
    if bounds:
        # What is shown before the entry lies before the segment too.
        positions = positions[stamps[positions] >= stamps[0]]
    if not len(positions):
        return None
    repeats_a_time = (np.diff(stamps[order]) == 0).any()
    lacks_references = stamps[positions[0]] < stamps[0]
    clock_runs_back = (np.diff(stamps[starts]) < 0).any()
    # Copied from AVI or a raw stream, reordered frames get times in stored order.
    hides_reordering = codec.has_b_frames and (np.diff(stamps) > 0).all()
    if repeats_a_time or lacks_references or clock_runs_back or hides_reordering:
        return None
    first = origin if bounds else int(stamps[positions[0]])
    timed = (((int(stamps[at]) - first) * tick + decoder.delay, at) for at in positions)
    kept = list(decoder.source.keep(timed, decoder.usual_step) if bounds else islice(timed, 1))
    positions = np.array([at for _, at in kept]) if bounds else positions
    # The last, since a segment's first frame may have come on the screen before its start.
    time, at = kept[-1]
    return PacketIndex(decoder, stamps, positions, starts, int(stamps[at]) - time / tick)


def _packets_around(
    decoder: Decoder, classify: Callable[[av.Packet], PacketKind], origin: int, start: int, end: int
) -> Iterator[av.Packet]:
    """Yield packets from an entry no later than the stamp ``start``, until well past ``end``."""
    target, lead = start, math.ceil(1 / (decoder.stream.time_base or 1))
    while True:
        decoder.container.seek(target, stream=decoder.stream)
        packets = decoder.packets()
        first = next(packets, None)
        # A seek may land late, or on a key frame that still refers to earlier ones.
        is_early = first is not None and first.pts is not None and first.pts <= start
        if first is not None and is_early and classify(first) is PacketKind.ENTRY:
            break
        if target == origin:
            return
        target, lead = max(target - lead, origin), 2 * lead
    beyond = 0
    for packet in chain([first], packets):
        yield packet
        beyond += packet.pts is not None and packet.pts > end
        if beyond > _REORDERING:
            return
