"""Reading frames: through the packet index where a file allows it, and in order otherwise."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import av
import numpy as np

from mmovar.errors import InputError
from mmovar.video.errors import FrameIndexError
from mmovar.video.files import StrPath
from mmovar.video.index import MisleadingIndex, build_index
from mmovar.video.picture import Shape
from mmovar.video.source import DEFAULT_RATE, Source, open_source

_FRAMES_TO_MEASURE_RATE = 30


@dataclass(frozen=True)
class VideoInfo:
    """A video as its header and first frame describe it.

    Attributes:
        width: Of the upright picture, in square pixels.
        height: Likewise.
        fps: The nominal frame rate.
        duration: In seconds, or None where the header has none.
        codec: FFmpeg's name for it, such as ``h264``.
    """

    width: int
    height: int
    fps: float
    duration: float | None
    codec: str


class Sample(NamedTuple):
    """Frames ``[T, H, W, 3]``, their numbers ``[T]``, and facts about their video."""

    frames: np.ndarray
    indices: np.ndarray
    total_frames: int
    fps: float
    original_shape: Shape


def probe(path: StrPath) -> VideoInfo:
    """Check that a file opens and that its first frame decodes."""
    with open_source(path) as source:
        frames = source.frames()
        first_time, _ = next(frames)
        height, width = source.display.shape
        rate = source.stated_rate
        if rate is None:
            times = [first_time, *(time for time, _ in islice(frames, _FRAMES_TO_MEASURE_RATE))]
            rate = source.mean_rate(len(times), times[-1])
        ticks = source.container.duration
        duration = ticks / av.time_base if ticks else None
        codec = source.stream.codec_context.codec.canonical_name
        return VideoInfo(width, height, float(rate), duration, codec)


def count_frames(path: StrPath) -> int:
    """Count the frames that a player would show. The count in the header is never used."""
    with open_source(path) as source:
        if index := build_index(source):
            return len(index)
    with open_source(path) as source:
        return sum(1 for _ in source.frames())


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

    with open_source(path) as source, suppress(MisleadingIndex):
        if index := build_index(source):
            _check_range(path, max(numbers), len(index))
            return _show(source, index.fetch(sorted(set(numbers))), numbers, None)[0]
    with open_source(path) as source:
        return _show(source, _decode_until(source, max(numbers)), numbers, None)[0]


def read_sample(
    path: StrPath, choose: Callable[[int, float], np.ndarray], short_side: int | None
) -> Sample:
    """Read and scale the frames that ``choose(total_frames, fps)`` picks."""
    with open_source(path) as source, suppress(MisleadingIndex):
        if index := build_index(source):
            fps = float(index.rate)
            indices = choose(len(index), fps)
            decoded = index.fetch(np.unique(indices).tolist())
            frames, shape = _show(source, decoded, indices.tolist(), short_side)
            return Sample(frames, indices, len(index), fps, shape)

    # Only decoding gives the true length. If the packets foretell it, that one pass is enough.
    with open_source(path) as source:
        expected = source.estimate_length(), float(source.stated_rate or DEFAULT_RATE)
    indices = choose(*expected)
    with open_source(path) as source:
        total, fps, kept = _count_and_keep(source, set(indices.tolist()))
        if (total, fps) == expected:
            frames, shape = _show(source, kept, indices.tolist(), short_side)
            return Sample(frames, indices, total, fps, shape)
    indices = choose(total, fps)
    with open_source(path) as source:
        decoded = _decode_until(source, indices.max())
        frames, shape = _show(source, decoded, indices.tolist(), short_side)
        return Sample(frames, indices, total, fps, shape)


def iter_frames(path: StrPath, short_side: int | None = None) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame ``[H, W, 3]`` after its time in seconds from the first, in flat memory."""
    with open_source(path) as source:
        for time, frame in source.frames():
            display = source.display
            yield float(time), display.show(frame, display.shape_at(short_side)).copy()


def _check_range(path: StrPath, number: int, total: int) -> None:
    if number >= total:
        raise FrameIndexError(
            path, f'there is no frame {number}: the video has {total} frames (0 to {total - 1}).'
        )


def _decode_until(source: Source, last: int) -> Iterator[tuple[int, av.VideoFrame]]:
    for number, (_, frame) in enumerate(source.frames()):
        yield number, frame
        if number == last:
            return
    _check_range(source.path, last, number + 1)


def _count_and_keep(
    source: Source, wanted: set[int]
) -> tuple[int, float, list[tuple[int, av.VideoFrame]]]:
    """Decode to the end, and give the number of frames, their rate, and the wanted ones."""
    total, kept = 0, []
    for number, (time, frame) in enumerate(source.frames()):
        total, span = number + 1, time
        if number in wanted:
            kept.append((number, frame))
    return total, float(source.mean_rate(total, span)), kept


def _show(
    source: Source,
    decoded: Iterable[tuple[int, av.VideoFrame]],
    numbers: list[int],
    short_side: int | None,
) -> tuple[np.ndarray, Shape]:
    """Convert the wanted frames, each once. Give ``[T, H, W, 3]`` and the unscaled shape."""
    rows = defaultdict(list)
    for row, number in enumerate(numbers):
        rows[number].append(row)
    display = None
    for number, frame in decoded:
        if number not in rows:
            continue
        if display is None:
            display = source.display
            shape = display.shape_at(short_side)
            pictures = np.empty((len(numbers), *shape, 3), np.uint8)
        pictures[rows[number]] = display.show(frame, shape)
    assert display is not None
    return pictures, display.shape
