"""Reading frames: through the packet index where a file allows it, and in order otherwise."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import av
import cv2
import numpy as np

from mmovar.errors import InputError
from mmovar.video.decoder import DEFAULT_RATE, Decoder, open_decoder
from mmovar.video.errors import FrameIndexError
from mmovar.video.files import StrPath
from mmovar.video.index import MisleadingIndex, PacketIndex, build_index
from mmovar.video.picture import Display, Shape
from mmovar.video.source import LONGEST_PAUSE, NOTICEABLE, Source, Video, is_gap
from mmovar.video.stills import Stills

_FRAMES_TO_MEASURE_RATE, _GLIMPSED = 30, 4
# Whatever lasts two seconds then shows in a key frame. Cameras' clocks waver a little.
_LONGEST_SKIP = Fraction(21, 10)
_Numbered = Iterable[tuple[int, av.VideoFrame]]


@dataclass(frozen=True)
class VideoInfo:
    """A video as its header and first frame describe it.

    Attributes:
        width: Of the upright picture, in square pixels.
        height: Likewise.
        fps: The nominal frame rate.
        duration: In seconds, or None where the header has none.
        codec: FFmpeg's name for it, such as ``h264``, or ``frames`` for picture files.
        clock: What the file's own clock reads at its start, in seconds.
    """

    width: int
    height: int
    fps: float
    duration: float | None
    codec: str
    clock: float = 0.0


class Sample(NamedTuple):
    """Frames ``[T, H, W, 3]``, their numbers ``[T]``, and facts about their video."""

    frames: np.ndarray
    indices: np.ndarray
    total_frames: int
    fps: float
    original_shape: Shape


class Frame(NamedTuple):
    """A decoded frame, and the seconds at which it comes on the screen and leaves it.

    It stands for ``frames`` of the video's own, if those after it were passed over.
    """

    time: Fraction
    end: Fraction
    decoded: av.VideoFrame
    display: Display
    frames: int = 1

    def glimpse(self, short_side: int) -> np.ndarray:
        """Give a small picture from a few of the pixels, at a cost that no frame's size changes."""
        shape = self.display.shape_at(_GLIMPSED * short_side)
        sparse = np.ascontiguousarray(self.display.show(self.decoded, shape, sparse=True))
        return cv2.resize(
            sparse, self.display.shape_at(short_side)[::-1], interpolation=cv2.INTER_AREA
        )

    def picture(self, short_side: int | None) -> np.ndarray:
        """Convert it to ``[H, W, 3]``, which may cost more than decoding did."""
        return self.display.show(self.decoded, self.display.shape_at(short_side)).copy()


Alike = Callable[[Frame, Frame], bool]


def probe(path: StrPath) -> VideoInfo:
    """Check that a video opens and that its first frame decodes."""
    source = Source.of(path)
    if source.is_stills:
        stills = Stills(source)
        height, width = stills.display.shape
        return VideoInfo(
            width, height, float(stills.rate), float(len(stills) / stills.rate), 'frames'
        )
    with open_decoder(source) as decoder:
        frames = decoder.uncut_frames()
        first_time, _ = next(frames)
        height, width = decoder.display.shape
        rate = decoder.stated_rate
        if rate is None:
            times = [first_time, *(time for time, _ in islice(frames, _FRAMES_TO_MEASURE_RATE))]
            rate = decoder.mean_rate(len(times), times[-1] - first_time)
        duration = decoder.stated_duration
        clock = (decoder.container.start_time or 0) / av.time_base
        codec = decoder.stream.codec_context.codec.canonical_name
    if source.span:
        next(timed_frames(source))
        start, end = source.span
        duration = (duration if duration and start < duration < end else end) - start
    return VideoInfo(width, height, float(rate), duration, codec, clock)


def count_frames(path: StrPath) -> int:
    """Count the frames that a player would show. The count in the header is never used."""
    with _open_index(source := Source.of(path)) as index:
        if index:
            return len(index)
    with open_decoder(source) as decoder:
        return sum(1 for _ in decoder.frames())


def read_frames(path: StrPath, indices: Iterable[int]) -> np.ndarray:
    """Read the frames of these numbers, in any order and with repeats, as ``[T, H, W, 3]``."""
    try:
        numbers = [operator.index(number) for number in indices]
    except TypeError as error:
        raise InputError(f'{path}: frame indices must be a list of integers ({error}).') from error
    if not numbers:
        return read_frames(path, [0])[:0]
    if min(numbers) < 0:
        raise FrameIndexError(path, f'there is no frame {min(numbers)}: frames count from 0.')

    with _open_index(source := Source.of(path)) as index:
        if index:
            _check_range(path, max(numbers), len(index))
            return _show(index, index.fetch(sorted(set(numbers))), numbers, None)
    with open_decoder(source) as decoder:
        return _show(decoder, _decode_until(decoder, max(numbers)), numbers, None)


def read_sample(
    video: Video, choose: Callable[[int, float], np.ndarray], short_side: int | None
) -> Sample:
    """Read and scale the frames that ``choose(total_frames, fps)`` picks."""

    def sample(reader: Decoder | PacketIndex | Stills, decoded: _Numbered, total: int) -> Sample:
        frames = _show(reader, decoded, indices.tolist(), short_side)
        return Sample(frames, indices, total, rate, reader.display.shape)

    with _open_index(source := Source.of(video)) as index:
        if index:
            rate = float(index.rate)
            indices = choose(len(index), rate)
            return sample(index, index.fetch(np.unique(indices).tolist()), len(index))

    # Only decoding gives the true length. If the packets foretell it, that one pass is enough.
    with open_decoder(source) as decoder:
        expected = decoder.estimate_length(), float(decoder.stated_rate or DEFAULT_RATE)
    indices = choose(*expected)
    with open_decoder(source) as decoder:
        total, rate, kept = _count_and_keep(decoder, set(indices.tolist()))
        if (total, rate) == expected:
            return sample(decoder, kept, total)
    indices = choose(total, rate)
    with open_decoder(source) as decoder:
        return sample(decoder, _decode_until(decoder, indices.max()), total)


def iter_frames(path: StrPath, short_side: int | None = None) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame ``[H, W, 3]`` after a player's time in seconds, in flat memory."""
    for frame in timed_frames(path):
        yield float(frame.time), frame.picture(short_side)


def timed_frames(
    path: StrPath, are_alike: Alike | None = None, threads: int = 1
) -> Iterator[Frame]:
    """Yield every frame, at least one. Each is shown until the next, unless a gap lies between.

    Between two key frames that ``are_alike``, and near each other, nothing may be decoded. Only a
    file with a sound index gets ``threads``, since they would lose frames around a fault.
    """
    source = Source.of(path)

    def stretched(last: Frame) -> Frame:
        if source.span and not source.is_stills:
            with open_decoder(source) as decoder:
                end = 0 if decoder.cut_short else min(decoder.stated_duration or 0, source.span[1])
            left = Fraction(end - source.span[0]) - last.time
            if last.end - last.time + NOTICEABLE < left <= LONGEST_PAUSE:
                return last._replace(end=last.time + left)
        return last

    return lasting(_frames_of(source, are_alike, threads), stretched)


def lasting(
    frames: Iterable[Frame], ending: Callable[[Frame], Frame] = lambda last: last
) -> Iterator[Frame]:
    """Let each frame last until the next. ``ending`` may change the last one."""
    shown, step = None, None
    for frame in frames:
        if shown:
            lasted = frame.time - shown.time
            usual = step or shown.end - shown.time
            lasted = usual if is_gap(lasted, usual) else lasted
            yield shown._replace(end=shown.time + lasted)
            step = lasted / shown.frames
        shown = frame
    assert shown is not None
    yield ending(shown)


def _frames_of(source: Source, are_alike: Alike | None, threads: int) -> Iterator[Frame]:
    """Yield the frames as if each lasted as long as the stated rate has it."""
    done = 0
    # Otherwise a scan of the packets would gain nothing.
    if are_alike or threads > 1 or source.is_stills or source.span:
        with _open_index(source, threads) as index:
            if index:
                if are_alike and isinstance(index, PacketIndex) and not source.span:
                    frames = _skimmed(index, are_alike)
                else:
                    frames = _fetched(index, range(len(index)))
                for each in frames:
                    yield each
                    done += each.frames
                return
    with open_decoder(source) as decoder:
        step = decoder.usual_step
        for time, frame in islice(decoder.frames(), done, None):
            yield Frame(time, time + step, frame, decoder.display)


def _fetched(index: PacketIndex | Stills, numbers: Iterable[int]) -> Iterator[Frame]:
    step = index.time_of(len(index)) - index.time_of(len(index) - 1)
    for number, frame in index.fetch(list(numbers)):
        yield Frame(time := index.time_of(number), time + step, frame, index.display)


def _skimmed(index: PacketIndex, are_alike: Alike) -> Iterator[Frame]:
    fetched = partial(_fetched, index)
    keys = np.union1d([0], np.flatnonzero(np.isin(index.positions, index.entries))).tolist()
    known = None
    for first, following in pairwise(keys):
        if index.time_of(following) - index.time_of(first) > _LONGEST_SKIP:
            known = None
        else:
            (before,) = [known] if known else fetched([first])
            (known,) = fetched([following])
            if are_alike(before, known):
                yield before._replace(end=known.time, frames=following - first)
                continue
        yield from fetched(range(first, following))
    yield from fetched(range(keys[-1], len(index)))


@contextmanager
def _open_index(source: Source, threads: int = 1) -> Iterator[PacketIndex | Stills | None]:
    """Give access to frames by number, or None. An index that misleads ends the block."""
    if source.is_stills:
        yield Stills(source)
    else:
        with open_decoder(source) as decoder, suppress(MisleadingIndex):
            decoder.stream.thread_count, decoder.stream.thread_type = threads, 'AUTO'
            yield build_index(decoder)


def _check_range(path: StrPath, number: int, total: int) -> None:
    if number >= total:
        raise FrameIndexError(
            path, f'there is no frame {number}: the video has {total} frames (0 to {total - 1}).'
        )


def _decode_until(decoder: Decoder, last: int) -> _Numbered:
    for number, (_, frame) in enumerate(decoder.frames()):
        yield number, frame
        if number == last:
            return
    _check_range(decoder.source, last, number + 1)


def _count_and_keep(decoder: Decoder, wanted: set[int]) -> tuple[int, float, _Numbered]:
    """Decode to the end, and give the number of frames, their rate, and the wanted ones."""
    total, kept, first = 0, [], None
    for number, (time, frame) in enumerate(decoder.frames()):
        first = time if first is None else first
        total, span = number + 1, time - first
        if number in wanted:
            kept.append((number, frame))
    return total, float(decoder.mean_rate(total, span)), kept


def _show(
    reader: Decoder | PacketIndex | Stills, decoded: _Numbered, numbers: list[int], side: int | None
) -> np.ndarray:
    """Convert the wanted frames, each once, to ``[T, H, W, 3]`` with this short side."""
    rows = defaultdict(list)
    for row, number in enumerate(numbers):
        rows[number].append(row)
    pictures = None
    for number, frame in decoded:
        if number in rows:
            if pictures is None:
                shape = reader.display.shape_at(side)
                pictures = np.empty((len(numbers), *shape, 3), np.uint8)
            pictures[rows[number]] = reader.display.show(frame, shape)
    assert pictures is not None
    return pictures
