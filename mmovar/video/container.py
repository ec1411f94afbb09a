"""Opening a local file, and only that file, as a video; or saying why it isn't one."""

import io
import os
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from mmovar.video.addresses import is_address
from mmovar.video.errors import VideoError, VideoWarning
from mmovar.video.files import StrPath
from mmovar.video.source import Source

MAX_FRAME_PIXELS = 8192 * 8192

# Playlists and image sequences are FFmpeg formats too, and would lead it to other files and hosts.
SELF_CONTAINED_FORMATS = (
    'asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,ogg,rm,'
    'yuv4mpegpipe'
)
# Old files have titles in any encoding. From PyAV 19 on these always pass, and the option is gone.
LENIENT_METADATA: dict[str, Any] = (
    {'metadata_errors': 'replace'} if int(av.__version__.split('.')[0]) < 19 else {}
)
_PEEK_BYTES = 256
_MATROSKA_SEGMENT = b'\x18\x53\x80\x67'
_DOWNLOAD_AGAIN = 'Download or copy it again.'
# What a file that FFmpeg refuses turns out to be, by its first bytes.
_CAUSES = {
    rb'\A\Z': f'the file is empty. {_DOWNLOAD_AGAIN}',
    rb'(?s)\A.{4}(ftyp|mdat|moov)': (
        f'the MP4 file is cut short or damaged: it has no usable index (moov). {_DOWNLOAD_AGAIN}'
    ),
    rb'(?i)ffconcat|#EXTM3U|<MPD|\Afile ': (
        'this is a playlist, not a video, and playlists are not followed. Name the video itself.'
    ),
    rb'(?i)<!doctype html|<html': f'this is a web page (HTML), not a video. {_DOWNLOAD_AGAIN}',
    rb'\Aversion https://git-lfs': 'this is a Git LFS pointer, not a video. Run `git lfs pull`.',
    rb'\A(\x89PNG|\xff\xd8\xff)': 'this is a still picture. End its name in .jpg or .png.',
    rb'': 'this is not a video in a known format, or its header is damaged.',
}


class _VideoFile(io.BufferedReader):
    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        # Damaged files ask for impossible offsets. PyAV would keep the exception for a later call,
        # perhaps on another file, whereas FFmpeg copes with a negative result.
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_stream(source: Source) -> Iterator[tuple[InputContainer, av.VideoStream, bool]]:
    """Give a file's container, its video stream, and whether the file is cut short."""
    with _open_file(source) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _PEEK_BYTES, 0))
        tail = file.read()
        file.seek(0)
        head = file.read(_PEEK_BYTES)
        file.seek(0)
        with _open_container(source, file, head) as container:
            stream = choose_stream(source, container)
            # Some downloaders fill a file with zeros first, which Matroska's reader skips silently.
            unfilled = _is_matroska(stream) and not any(tail)
            yield container, stream, _promised_bytes(head, stream) > (0 if unfilled else size)


def check_frame_size(source: StrPath, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise VideoError(
            source,
            f'frames of {width}×{height} are past the limit of {MAX_FRAME_PIXELS:,} pixels '
            '(8192×8192). Scale the video down.',
        )


def _open_file(source: Source) -> BinaryIO:
    file = source.path
    try:
        mode = Path(file).stat().st_mode
        if stat.S_ISREG(mode):
            return _VideoFile(io.FileIO(file))
    except FileNotFoundError:
        if is_address(file):
            raise VideoError(
                source, 'this is a URL, not a local file. Download it first, or give it to watch.'
            ) from None
        hint = ' A segment is named PATH#t=START,END, in seconds.' if '#t=' in file else ''
        raise VideoError(source, f'no such file.{hint}') from None
    except (OSError, ValueError) as error:
        raise VideoError(source, f"the file can't be opened ({error}).") from error
    kind = 'a folder' if stat.S_ISDIR(mode) else 'a pipe or a device'
    raise VideoError(source, f'this is {kind}, not a video file.')


def _open_container(source: Source, file: BinaryIO, head: bytes) -> InputContainer:
    options = {'protocol_whitelist': 'none', 'format_whitelist': SELF_CONTAINED_FORMATS}
    failure = None
    if head:
        try:
            return av.open(file, 'r', container_options=options, **LENIENT_METADATA)
        except (av.FFmpegError, OSError) as error:
            failure = error
    cause = next(cause for pattern, cause in _CAUSES.items() if re.search(pattern, head))
    raise VideoError(source, cause) from failure


def choose_stream(source: Source, container: InputContainer) -> av.VideoStream:
    moving = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not moving:
        content = 'only audio' if container.streams.audio else 'and may be cut short'
        raise VideoError(source, f'the file has no video stream, {content}.')
    # A thumbnail that isn't marked as one has no rate, or a single frame.
    moving = [s for s in moving if s.average_rate and s.frames != 1] or moving
    stream = max(moving, key=lambda s: bool(s.disposition & Disposition.default))
    if other := next((s for s in moving if s is not stream), None):
        warnings.warn(
            f'{source.path} has {len(moving)} video streams, and only number {stream.index} is '
            f'read. For the next, run: ffmpeg -i FILE -map 0:{other.index} -c copy other.mkv',
            VideoWarning,
            stacklevel=1,
        )
    decoder = stream.codec_context
    if decoder is None:
        raise VideoError(source, "PyAV has no decoder for this video's codec. Convert it to H.264.")
    check_frame_size(source, decoder.width, decoder.height)
    # The size can grow in mid-stream.
    decoder.options = {'max_pixels': str(MAX_FRAME_PIXELS)}
    # Callers decode several videos side by side, and threads would defer errors and skipping.
    decoder.thread_count = 1
    for each in container.streams:
        if each is not stream:
            each.discard = Discard.all
    return stream


def _is_matroska(stream: av.VideoStream) -> bool:
    return stream.container.format.name.startswith('matroska')


def _promised_bytes(head: bytes, stream: av.VideoStream) -> int:
    """Give the least size that the file's header implies, or 0 for a live recording's."""
    if head.startswith(b'RIFF'):
        size = int.from_bytes(head[4:8], 'little')
        return 0 if size == 0xFFFFFFFF else size
    if _is_matroska(stream):
        before, _, field = head.partition(_MATROSKA_SEGMENT)
        width = 9 - field[0].bit_length() if field else 0
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(field[:width], 'big') & unknown
        return 0 if size == unknown else len(before) + len(_MATROSKA_SEGMENT) + width + size
    if len(stream.index_entries):
        last = stream.index_entries[len(stream.index_entries) - 1]
        return last.pos + last.size
    return 0
