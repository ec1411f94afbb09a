import av
import numpy as np
import pytest

from mmovar.video import count_frames, iter_frames, probe, read_frames
from tests.video.footage import encode, numbered_frames, numbers_of, remux

pytestmark = pytest.mark.filterwarnings('error')

# x265 corrupts its heap on narrower frames.
FRAMES = numbered_frames(14, 96, 128)
# A display orientation message (SEI 47) for a quarter turn anticlockwise, in each codec.
QUARTER_TURN = {
    'libx264': bytes.fromhex('06 2f03 08 00 09 80'),
    'libx265': bytes.fromhex('4e01 2f03 08 00 18 80'),
}
GROUPS_OF_SIX = {
    'libx264': {'x264-params': 'keyint=6:scenecut=0'},
    'libx265': {'preset': 'ultrafast', 'x265-params': 'keyint=6:log-level=none:pools=none'},
}


def with_message(packets, message, position=0, hidden=0):
    old = packets[position]
    new = packets[position] = av.Packet(len(message).to_bytes(4, 'big') + message + bytes(old))
    for field in ('time_base', 'pts', 'dts', 'duration', 'is_keyframe'):
        setattr(new, field, getattr(old, field))
    for packet in packets:
        packet.pts -= hidden * old.duration
        packet.dts -= hidden * old.duration
    return packets


def assert_upright(path, expected):
    assert (probe(path).width, probe(path).height) == (128, 96)
    assert count_frames(path) == len(expected)
    assert numbers_of(frame for _, frame in iter_frames(path)) == expected
    for indices in ([3], [0, 3], [9, 6], [8]):
        assert numbers_of(read_frames(path, indices)) == [expected[index] for index in indices]


@pytest.mark.parametrize('codec', QUARTER_TURN)
@pytest.mark.parametrize(('name', 'hidden'), [('a.mp4', 0), ('a.mp4', 2), ('a.ts', 0)])
def test_an_orientation_in_the_stream_holds_for_every_frame(tmp_path, codec, name, hidden):
    sideways = np.rot90(FRAMES, -1, axes=(1, 2))
    plain = encode(tmp_path / 'plain.mp4', sideways, codec, GROUPS_OF_SIX[codec])
    path = remux(plain, tmp_path / name, lambda p: with_message(p, QUARTER_TURN[codec], 0, hidden))
    assert_upright(path, list(range(hidden, 14)))


def test_an_orientation_that_comes_late_turns_no_frame(tmp_path):
    plain = encode(tmp_path / 'plain.mp4', FRAMES, options=GROUPS_OF_SIX['libx264'])
    path = remux(plain, tmp_path / 'a.mp4', lambda p: with_message(p, QUARTER_TURN['libx264'], 6))
    assert_upright(path, list(range(14)))
