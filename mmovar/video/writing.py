"""Writing H.264 in MP4. A file appears whole or not at all."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from mmovar.errors import InputError
from mmovar.store.atomic import replacing
from mmovar.video.errors import VideoError
from mmovar.video.files import StrPath
from mmovar.video.reading import probe, timed_frames
from mmovar.video.sound import Sound
from mmovar.video.source import NOTICEABLE, Source

_FOR_VIEWING = {'crf': '18', 'preset': 'veryfast'}
# Any frame is then a few cheap steps from a key frame.
_FOR_SEEKING = {'crf': '23', 'preset': 'veryfast', 'tune': 'fastdecode', 'g': '12', 'bf': '0'}
# Otherwise x264's output depends on the processor, and with AVX-512 on what the heap last held.
_REPEATABLE = {'x264-params': 'cpu-independent=1'}
_MPEG_CLOCK = 90_000
_BT601_TAG = 6


def write_video(path: StrPath, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write uint8 RGB frames ``[H, W, 3]`` of one size, taking them one at a time."""
    if not 0 < fps < 1000:
        raise InputError(f'{path}: fps is {fps}; give a rate above 0 and below 1000.')
    rate = _exact_rate(fps)
    timed = ((number / rate, picture) for number, picture in enumerate(frames))
    _encode(Path(path), timed, rate, _FOR_VIEWING)


def transcode(source: StrPath, target: StrPath, short_side: int = 256) -> None:
    """Write a small, upright, quickly seekable copy with the same frames at the same times.

    A video that is smaller than ``short_side`` is not enlarged.
    """
    rate = _exact_rate(probe(source).fps)
    if Path(target).exists() and Path(target).samefile(Source.of(source).path):
        raise InputError(f'{target}: the copy would replace its original. Give another target.')
    _encode(Path(target), _small_frames(source, short_side), rate, _FOR_SEEKING)


def write_playable(
    source: StrPath,
    target: StrPath,
    short_side: int | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> None:
    """Write a video or a segment so that any browser plays it, with its sound, never enlarged."""
    info = probe(source)
    rate = _exact_rate(info.fps)

    def frames() -> Iterator[tuple[Fraction, np.ndarray]]:
        for number, frame in enumerate(timed_frames(source)):
            progress(frame.time / (info.duration or math.inf))
            display = frame.display
            height, width = display.shape_at(short_side and min(short_side, *display.shape))
            # Odd sides would need H.264's 4:4:4 profile, which many browsers lack.
            picture = display.show(frame.decoded, (height + height % 2, width + width % 2))
            # A browser's times are ours only if the file starts at 0.
            yield frame.time if number else Fraction(0), picture
        if (last := frame.end - 1 / rate) > frame.time + NOTICEABLE:
            yield last, picture  # A file ends one step after its last frame.

    _encode(Path(target), frames(), rate, _FOR_VIEWING, Source.of(source))


def plays_as_is(source: StrPath) -> bool:
    """Whether a browser's times would be ours. Some go by the file's clock, wherever it starts."""
    with suppress(VideoError):
        return abs(probe(source).clock) <= NOTICEABLE
    return False


def _exact_rate(fps: float) -> Fraction:
    return Fraction(float(fps)).limit_denominator(1001)


def _small_frames(path: StrPath, short_side: int) -> Iterator[tuple[Fraction, np.ndarray]]:
    for time, _, decoded, display, _ in timed_frames(path):
        shape = display.shape_at(min(short_side, *display.shape))
        # Even sides allow subsampled colour, which decodes twice as fast.
        height, width = (side if side == min(shape) else side + side % 2 for side in shape)
        yield time, display.show(decoded, (height, width))


def _encode(
    path: Path,
    timed: Iterator[tuple[Fraction, np.ndarray]],
    rate: Fraction,
    options: dict[str, str],
    heard: Source | None = None,
) -> None:
    first = next(timed, None)
    if first is None:
        raise InputError(f'{path}: there are no frames to write.')
    height, width = _check_picture(path, 0, first[1], first[1].shape[:2])
    # A clock on which this rate's frames fall exactly, and any other's nearly.
    ticks_per_second = rate.numerator * math.ceil(_MPEG_CLOCK / rate.numerator)
    converter = VideoReformatter()

    with _video_file(path) as file, av.open(file, 'w', format='mp4') as container:
        stream = container.add_stream('libx264', rate, options | _REPEATABLE)
        encoder = stream.codec_context
        encoder.width, encoder.height = width, height
        encoder.pix_fmt = 'yuv444p' if width % 2 or height % 2 else 'yuv420p'
        # Untagged, a large picture would be taken for BT.709 by players.
        encoder.colorspace, encoder.color_range = _BT601_TAG, ColorRange.MPEG
        encoder.time_base = stream.time_base = Fraction(1, ticks_per_second)
        stamp, sound = -1, heard and Sound(heard, container)
        for number, (time, picture) in enumerate(chain([first], timed)):
            _check_picture(path, number, picture, (height, width))
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format='rgb24'),
                format=encoder.pix_fmt,
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            stamp = max(round(time * ticks_per_second), stamp + 1)
            frame.pts, frame.time_base = stamp, encoder.time_base
            container.mux(stream.encode(frame))
            if sound:
                sound.write_until(time + 1 / rate)
        container.mux(stream.encode(None))
        if sound:
            sound.close()


def _check_picture(
    path: Path, number: int, picture: np.ndarray, shape: tuple[int, ...]
) -> tuple[int, ...]:
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape != (*shape, 3):
        raise InputError(
            f'{path}: frame {number} is {picture.dtype} {list(picture.shape)}; '
            'frames must be uint8 RGB [H, W, 3], all of one size.'
        )
    return shape


@contextmanager
def _video_file(path: Path) -> Iterator[BinaryIO]:
    try:
        with replacing(path) as partial, partial.open('wb') as file:
            yield file
    except (OSError, av.FFmpegError) as error:
        raise VideoError(path, f"the video can't be written ({error.strerror}).") from error
