from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar.video.bitstream import PacketKind, is_interlaced, packet_classifier


@pytest.mark.parametrize('interlaced', [False, True])
def test_interlacing_is_found_with_and_without_the_decoders_field_order(interlaced, tmp_path):
    with av.open(tmp_path / 'clip.mp4', 'w') as container:
        stream = container.add_stream('libx264', 25, {'x264-params': f'interlaced={interlaced:d}'})
        stream.codec_context.width = stream.codec_context.height = 64
        frame = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
        container.mux(stream.encode(frame) + stream.encode(None))
    with av.open(tmp_path / 'clip.mp4') as container:
        decoder, first = container.streams.video[0].codec_context, next(container.decode())
        older = SimpleNamespace(codec=decoder.codec)
        assert is_interlaced(decoder, first) == is_interlaced(older, first) == interlaced


# The first byte of a unit that holds an entry picture, another picture, and no picture.
HEADERS = {'h264': (0x65, 0x41, 0x06), 'hevc': (0x26, 0x02, 0x4E)}
units = st.lists(st.tuples(st.integers(0, 2), st.binary(max_size=40)), min_size=1, max_size=5)


def classify(codec, setup, data, is_keyframe=True):
    decoder = SimpleNamespace(codec=SimpleNamespace(canonical_name=codec), extradata=setup)
    packet = av.Packet(data)
    packet.is_keyframe = is_keyframe
    classifier = packet_classifier(decoder)
    return classifier and classifier(packet)


@given(st.sampled_from(list(HEADERS)), st.sampled_from([1, 2, 4]), units)
def test_a_packet_is_what_its_last_picture_is_unless_it_is_cut_or_padded(codec, size, units):
    setup = b'\1' + bytes([0xFC | size - 1]) * 22
    data = b''.join(
        (len(body) + 1).to_bytes(size, 'big') + bytes([HEADERS[codec][kind]]) + body
        for kind, body in units
    )
    pictures = [(PacketKind.ENTRY, PacketKind.DEPENDENT)[kind] for kind, _ in units if kind < 2]
    assert classify(codec, setup, data) is (pictures[-1] if pictures else PacketKind.UNSOUND)
    assert classify(codec, setup, data[:-1]) is PacketKind.UNSOUND
    assert classify(codec, setup, data + bytes(8)) is PacketKind.UNSOUND


@given(st.sampled_from([*HEADERS, 'vp9', 'av1']), st.binary(max_size=30), st.binary(min_size=1))
def test_no_bytes_make_an_entry_of_a_packet_that_is_not_marked_as_one(codec, setup, data):
    assert classify(codec, b'\1' + setup, data, is_keyframe=False) is not PacketKind.ENTRY
