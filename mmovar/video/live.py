"""Cameras: the only sources that may be addresses, devices or pipes."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import av
from av.stream import Discard

from mmovar.errors import InputError
from mmovar.video.addresses import is_address, without_secrets
from mmovar.video.container import (
    LENIENT_METADATA,
    SELF_CONTAINED_FORMATS,
    choose_stream,
    open_stream,
)
from mmovar.video.decoder import Decoder
from mmovar.video.errors import VideoError
from mmovar.video.files import StrPath
from mmovar.video.reading import Frame, lasting, probe
from mmovar.video.source import Source

MOST_CAMERAS, TIMEOUT = 64, 10
_SCHEMES = ('rtsp://', 'rtsps://', 'http://', 'https://')
# No server can then lead FFmpeg to a file. Over UDP, a busy moment would lose packets.
_NETWORK = dict(
    protocol_whitelist='rtp,udp,tcp,tls,http,https,httpproxy,crypto', rtsp_transport='tcp'
)
_PIPE = dict(
    protocol_whitelist='pipe,file', format_whitelist=f'{SELF_CONTAINED_FORMATS},nut,mpjpeg'
)
_WITHOUT_TIMES = ('mpjpeg', 'mjpeg', 'h264', 'hevc')


@dataclass(frozen=True)
class Camera:
    """Only the ``name`` is ever shown."""

    address: str = field(repr=False)
    name: str
    kind: Literal['file', 'pipe', 'device', 'network']

    @property
    def may_come_back(self) -> bool:
        return self.kind in ('device', 'network')


def cameras_of(given: Iterable[StrPath]) -> list[Camera]:
    """Check what can be checked without connecting. Names that would be alike get a number."""
    addresses, cameras = list(dict.fromkeys(os.fspath(each) for each in given)), list[Camera]()
    if not 1 <= len(addresses) <= MOST_CAMERAS:
        raise InputError(f'{len(addresses)} sources are given. Give 1 to {MOST_CAMERAS}.')
    for number, address in enumerate(addresses, start=1):
        camera = _camera(address)
        is_taken = any(camera.name == other.name for other in cameras)
        cameras.append(Camera(camera.address, camera.name + f' ({number})' * is_taken, camera.kind))
    return cameras


def _camera(address: str) -> Camera:
    if is_address(address):
        scheme, mark, rest = address.strip().partition('://')
        if not (whole := scheme.lower() + mark + rest).startswith(_SCHEMES):
            raise InputError(
                f'{without_secrets(address)}: an address starts with {" or ".join(_SCHEMES)}.'
            )
        return Camera(whole, without_secrets(whole), 'network')
    if address.startswith(('/dev/video', '/dev/v4l/')):
        return Camera(address, address, 'device')
    if not Path(Source(address).path).exists() and address != '-':
        # It may be an address that lacks its start.
        name = without_secrets(f'://{address}')[3:] if '@' in address or '=' in address else address
        raise VideoError(name, 'no such file. An address starts with rtsp:// or http://.')
    if address == '-' or stat.S_ISFIFO(Path(Source(address).path).stat().st_mode):
        return Camera('pipe:0' if address == '-' else f'file:{address}', address, 'pipe')
    if Source(address).is_stills:
        raise VideoError(address, 'this is a folder or a picture. Give it to `mmovar timeline`.')
    probe(address)
    return Camera(address, address, 'file')


@dataclass
class Connection(Decoder):
    """An open camera. ``tap`` is given each packet of the picture and of the sound."""

    tap: Callable[[av.Packet], None] | None = None
    has_times: bool = True

    @property
    def sound(self) -> list[av.AudioStream]:
        return [each for each in self.container.streams.audio[:1] if each.codec_context]

    def packets(self) -> Iterator[av.Packet]:
        streams: list[Any] = [self.stream, *self.sound * bool(self.tap)]
        for stream in streams:
            stream.discard = Discard.default
        for packet in self.container.demux(streams):
            if packet.size and not (packet.is_corrupt and self.cut_short):
                if self.tap:
                    self.tap(packet)
                if packet.stream.type == 'video':
                    yield packet

    def timed_frames(self, start: Fraction | None) -> Iterator[Frame]:
        """Yield frames whose times count from ``start``, or else are a player's."""

        def frames() -> Iterator[Frame]:
            shift, reached = None, Fraction(0)
            for time, frame in self.frames():
                if not self.has_times:
                    time = reached = max(Fraction(monotonic()), reached + Fraction(1, 1000))
                if shift is None:
                    shift = 0 if start is None else start - time
                yield Frame(time + shift, time + shift + self.usual_step, frame, self.display)

        return lasting(frames())


@contextmanager
def connect(camera: Camera) -> Iterator[Connection]:
    source = Source(camera.name)
    with ExitStack() as stack:
        if camera.kind == 'file':
            container, stream, cut_short = stack.enter_context(open_stream(Source(camera.address)))
        else:
            container, cut_short = stack.enter_context(_open(camera)), False
            stream = choose_stream(source, container)
        codec = stream.codec_context
        connection = Connection(source, container, stream, codec.width, codec.height, cut_short)
        # A stream is joined and lost in mid-picture, which is no news.
        connection.warned = camera.kind != 'file'
        connection.has_times = not (
            camera.may_come_back and container.format.name in _WITHOUT_TIMES
        )
        yield connection


def _open(camera: Camera) -> av.container.InputContainer:
    settings: dict[str, Any] = dict(
        network=dict(container_options=_NETWORK, timeout=TIMEOUT),
        pipe=dict(container_options=_PIPE),
        device=dict(format='v4l2', timeout=TIMEOUT),
    )[camera.kind]  # type: ignore[assignment]
    try:
        return av.open(camera.address, 'r', **settings, **LENIENT_METADATA)
    except (av.FFmpegError, OSError, ValueError) as error:
        # Its own text has the address.
        reason = (
            'no answer'
            if isinstance(error, av.error.ExitError)
            else getattr(error, 'strerror', 'not usable')
        )
        cause = f"it can't be opened ({reason})."
    raise VideoError(camera.name, cause)
