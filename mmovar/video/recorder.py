"""Save stretches of a camera as they came, with their sound and the seconds before them."""

import warnings
from collections import deque
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

import av

from mmovar.video.errors import VideoWarning
from mmovar.video.live import Connection

_MOST_BYTES = 2**28


class _Kept(NamedTuple):
    """A packet as plain values, since writing one changes it. It came at the stream's ``time``."""

    time: float
    stream: int
    content: bytes
    pts: Fraction | None
    dts: Fraction | None
    is_key: bool


class Recorder:
    """Keeps the last ``seconds`` of packets, back to a key frame. Nothing is encoded again.

    Attributes:
        now: The stream's time, which whoever decodes it keeps up.
    """

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.now, self._seconds, self._lock = 0.0, seconds, Lock()
        self._streams: list[Any] = [connection.stream, *connection.sound]
        self._groups: deque[list[_Kept]] = deque()
        self._bytes = 0
        self._files: dict[Path, _File] = {}
        self._has_times, connection.tap = connection.has_times, self._take

    def start(self, path: Path, time: float) -> None:
        """Begin a Matroska file at the last key frame before a time."""
        with self._lock:
            first = max(sum(group[0].time <= time for group in self._groups) - 1, 0)
            self._files[path] = file = _File(path, self._streams)
            for group in list(self._groups)[first:]:
                for packet in group:
                    file.write(packet)

    def finish(self, path: Path) -> float | None:
        """Close the file, and if it was written, return the stream's time at its start."""
        with self._lock:
            file = self._files.pop(path)
            return file.began if file.close() else None

    def _take(self, packet: av.Packet) -> None:
        pts, dts = (
            None if it is None else it * (packet.time_base or 0) for it in (packet.pts, packet.dts)
        )
        if not self._has_times:
            pts = dts = Fraction(monotonic())
        is_sound = packet.stream.type != 'video'
        kept = _Kept(self.now, int(is_sound), bytes(packet), pts, dts, packet.is_keyframe)  # type: ignore[arg-type]
        with self._lock:
            groups = self._groups
            if kept.is_key and not is_sound:
                groups.append([])
            if groups:
                groups[-1].append(kept)
                self._bytes += packet.size
            while self._bytes > _MOST_BYTES or (
                len(groups) > 1 and groups[1][0].time < self.now - self._seconds
            ):
                self._bytes -= sum(len(each.content) for each in groups.popleft())
            for file in self._files.values():
                file.write(kept)


class _File:
    """A full disk costs the clip, and not the watch."""

    def __init__(self, path: Path, streams: list[Any]) -> None:
        self._path, self._origin, self._streams = path, None, list[Any]()
        self._container: Any = None
        self.began = 0.0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._container = av.open(f'file:{path}', 'w', format='matroska')
            self._streams.append(self._container.add_stream_from_template(streams[0], opaque=True))
            with suppress(ValueError, IndexError):
                self._streams.append(
                    self._container.add_stream_from_template(streams[1], opaque=True)
                )
        except (av.FFmpegError, OSError, ValueError) as error:
            self._fail(error)

    def write(self, kept: _Kept) -> None:
        if self._container is None or kept.stream >= len(self._streams):
            return
        pts = Fraction(kept.time) if kept.pts is None else kept.pts
        if self._origin is None:
            self._origin, self.began = pts, kept.time  # type: ignore[assignment]
        packet = av.Packet(kept.content)
        packet.stream, packet.time_base = self._streams[kept.stream], Fraction(1, 90_000)
        packet.pts = round((pts - self._origin) * 90_000)  # type: ignore[operator]
        packet.dts = None if kept.dts is None else round((kept.dts - self._origin) * 90_000)  # type: ignore[operator]
        packet.is_keyframe = kept.is_key
        try:
            self._container.mux(packet)
        except av.error.ArgumentError:  # Cameras now and then send a time twice.
            pass
        except (av.FFmpegError, OSError) as error:
            self._fail(error)

    def close(self) -> bool:
        try:
            if self._container is not None:
                self._container.close()
        except (av.FFmpegError, OSError) as error:
            self._fail(error)
        return self._container is not None and self._path.exists()

    def _fail(self, error: Exception) -> None:
        cause = getattr(error, 'strerror', None) or 'its codec does not fit'
        warnings.warn(
            f"A clip can't be written in {self._path.parent} ({cause}).", VideoWarning, stacklevel=1
        )
        with suppress(av.FFmpegError, OSError, AttributeError):
            self._container.close()
        self._container = None
