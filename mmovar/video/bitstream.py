"""Telling from a packet's headers whether it is one frame, and whether decoding can start at it."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import av


class PacketKind(Enum):
    ENTRY = auto()
    DEPENDENT = auto()
    UNSOUND = auto()


class _NalSyntax(NamedTuple):
    """How a codec lays out its NAL units in MP4 and Matroska (ISO/IEC 14496-15)."""

    length_size_byte: int
    type_shift: int
    type_mask: int
    picture_types: range
    entry_types: range


_NAL_SYNTAX = {
    'h264': _NalSyntax(4, 0, 0x1F, picture_types=range(1, 6), entry_types=range(5, 6)),
    'hevc': _NalSyntax(21, 1, 0x3F, picture_types=range(22), entry_types=range(16, 22)),
}
# FFmpeg's field orders above these are interlaced, where a packet may be half a frame.
_UNKNOWN_OR_PROGRESSIVE = (0, 1)


def packet_classifier(decoder: av.VideoCodecContext) -> Callable[[av.Packet], PacketKind] | None:
    """Give None for codecs such as VP8 and Xvid, whose packets may hold no frame, or two."""
    codec = decoder.codec.canonical_name
    if codec in ('vp9', 'av1'):
        return _classify_by_flag
    syntax, setup = _NAL_SYNTAX.get(codec), decoder.extradata or b''
    if not syntax or len(setup) <= syntax.length_size_byte or setup[0] != 1:
        return None
    return partial(_classify_by_units, syntax, (setup[syntax.length_size_byte] & 3) + 1)


def is_interlaced(decoder: av.VideoCodecContext, first: av.VideoFrame) -> bool:
    """Whether the stream's packets may be half frames."""
    # PyAV 17, the last for Python 3.10, tells only by a decoded frame.
    stated = getattr(decoder, 'field_order', 0) not in _UNKNOWN_OR_PROGRESSIVE
    return decoder.codec.canonical_name in _NAL_SYNTAX and (stated or first.interlaced_frame)


def _classify_by_flag(packet: av.Packet) -> PacketKind:
    # An unfinished download leaves zeros, with which no frame of these codecs starts.
    if not memoryview(packet)[0]:
        return PacketKind.UNSOUND
    return PacketKind.ENTRY if packet.is_keyframe else PacketKind.DEPENDENT


def _classify_by_units(syntax: _NalSyntax, length_size: int, packet: av.Packet) -> PacketKind:
    data, offset, kind = memoryview(packet), 0, PacketKind.UNSOUND
    while (body := offset + length_size) < len(data):
        length = int.from_bytes(data[offset:body], 'big')
        if not length:
            return PacketKind.UNSOUND
        unit_type = data[body] >> syntax.type_shift & syntax.type_mask
        if unit_type in syntax.picture_types:
            is_entry = unit_type in syntax.entry_types and packet.is_keyframe
            kind = PacketKind.ENTRY if is_entry else PacketKind.DEPENDENT
        offset = body + length
    return kind if offset == len(data) else PacketKind.UNSOUND
