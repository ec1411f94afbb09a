import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from mmovar.errors import InputError
from mmovar.video import (
    FrameIndexError,
    VideoError,
    VideoWarning,
    count_frames,
    find_videos,
    iter_frames,
    probe,
    read_frames,
    write_video,
)
from mmovar.video.container import LENIENT_METADATA
from mmovar.video.decoder import open_decoder
from mmovar.video.index import build_index
from mmovar.video.reading import read_sample
from mmovar.video.source import Source
from tests.video.footage import (
    B_FRAMES,
    ENCODINGS,
    assert_shows,
    encode,
    numbered_frames,
    numbers_of,
    remux,
)

pytestmark = pytest.mark.filterwarnings('error')

FRAMES = numbered_frames(40)


@pytest.fixture(scope='module')
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp('video') / 'clip.mp4'
    return encode(path, FRAMES, options=B_FRAMES, muxer={'movflags': 'faststart'})


@pytest.mark.parametrize('name', ENCODINGS)
def test_common_encodings_give_the_right_frames_at_the_right_times(tmp_path, name):
    path = encode(tmp_path / name, FRAMES, *ENCODINGS[name])
    assert_shows(path, list(range(40)))
    assert [time for time, _ in iter_frames(path)] == pytest.approx(np.arange(40) / 30, abs=0.011)
    assert probe(path).fps == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize('name', list(ENCODINGS)[:5])
def test_the_index_alone_finds_each_frame_that_decoding_in_order_gives(tmp_path, name):
    path = encode(tmp_path / name, FRAMES, *ENCODINGS[name])
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray() for frame in container.decode(video=0)]
    with open_decoder(Source(path)) as source:
        index = build_index(source)
        for number in range(40):
            [(_, frame)] = index.fetch([number])
            np.testing.assert_array_equal(frame.to_ndarray(), expected[number])


def test_a_late_frame_is_read_from_its_own_group(video, monkeypatch):
    with open_decoder(Source(video)) as source:
        index, packets, read = build_index(source), source.packets, []
        monkeypatch.setattr(source, 'packets', lambda: (read.append(p) or p for p in packets()))
        list(index.fetch([24]))
    assert len(read) == 1


def test_frames_that_an_edit_list_hides_are_not_counted(video, tmp_path):
    def start_early(packets):
        shift = 5 * packets[0].duration
        for packet in packets:
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        return packets

    assert_shows(remux(video, tmp_path / 'cut.mp4', start_early), list(range(5, 40)))


def test_display_order_holds_where_timestamps_follow_stored_order(video, tmp_path):
    def restamp(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number * packet.duration
        return packets

    assert_shows(remux(video, tmp_path / 'copied.mp4', restamp), list(range(40)))


def test_frames_before_the_first_key_frame_are_not_counted(video, tmp_path):
    path = remux(video, tmp_path / 'late.mkv', lambda packets: packets[5:])
    assert_shows(path, list(range(12, 40)))


def test_a_varying_rate_keeps_its_times_and_gives_the_mean_rate(tmp_path):
    stamps = [*range(20), *range(20, 120, 5)]
    path = encode(tmp_path / 'varying.mkv', FRAMES, stamps=stamps)
    assert_shows(path, list(range(40)))
    assert [30 * time for time, _ in iter_frames(path)] == pytest.approx(stamps, abs=0.02)
    fps = read_sample(path, lambda count, fps: np.array([0]), None).fps
    assert fps == pytest.approx(39 / (115 / 30), rel=1e-3)


def test_joined_recordings_keep_one_size_and_a_rising_clock(tmp_path):
    first = encode(tmp_path / 'a.ts', numbered_frames(10), options={'bf': '0'})
    second = encode(tmp_path / 'b.ts', numbered_frames(10, 96, 128), options={'bf': '0'})
    joined = tmp_path / 'joined.ts'
    joined.write_bytes(first.read_bytes() + second.read_bytes())
    times, frames = zip(*iter_frames(joined), strict=True)
    assert numbers_of(np.stack(frames)) == [*range(10), *range(10)]
    assert times == pytest.approx(np.arange(20) / 30)


@pytest.mark.parametrize('mirrored', [False, True])
@pytest.mark.parametrize('turns', range(4))
def test_frames_come_upright(tmp_path, turns, mirrored):
    stored = np.rot90(FRAMES[:3, :, ::-1] if mirrored else FRAMES[:3], -turns, axes=(1, 2))
    path = encode(
        tmp_path / 'phone.mp4',
        stored,
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert numbers_of(read_frames(path, [2, 1])) == [2, 1]
    assert (probe(path).width, probe(path).height) == (64, 48)
    assert next(iter_frames(path, short_side=24))[1].shape == (24, 32, 3)


def test_pixels_come_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    frames = read_frames(encode(tmp_path / 'wide.mp4', FRAMES[:4], prepare=widen), [3])
    assert frames.shape == (1, 48, 96, 3)
    assert numbers_of(frames) == [3]


def test_colours_follow_the_stream_s_matrix(tmp_path):
    path = tmp_path / 'bt709.mp4'
    with av.open(str(path), 'w') as container:
        stream = container.add_stream('libx264', 30, {'qp': '0', 'colorspace': 'bt709'})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 32, 32, 'yuv444p'
        red = np.broadcast_to(np.uint8([63, 102, 240])[:, None, None], (3, 32, 32)).copy()
        container.mux(stream.encode(av.VideoFrame.from_ndarray(red, format='yuv444p')))
        container.mux(stream.encode(None))
    assert read_frames(path, [0])[0, 8, 8].tolist() == pytest.approx([255, 0, 0], abs=3)


@pytest.mark.parametrize('name', ['h264.mp4', 'xvid.avi'])
def test_bad_indices_are_named(tmp_path, name):
    path = encode(tmp_path / name, FRAMES, *ENCODINGS[name])
    with pytest.raises(FrameIndexError, match=r'no frame 40.*40 frames \(0 to 39\)'):
        read_frames(path, [0, 40])
    with pytest.raises(FrameIndexError, match='no frame -1'):
        read_frames(path, [-1])
    with pytest.raises(InputError, match='integers'):
        read_frames(path, [1.5])
    assert read_frames(path, []).shape == (0, 48, 64, 3)


@pytest.mark.parametrize('name', ['h264.mp4', 'h264.mkv', 'vp9.webm', 'xvid.avi'])
@pytest.mark.parametrize('filler', [b'', b'\0'], ids=['cut', 'zeroed'])
def test_an_unfinished_download_gives_its_frames_and_a_warning(tmp_path, name, filler):
    muxer = {'movflags': 'faststart'} if name.endswith('mp4') else None
    codec, options = ENCODINGS[name]
    path = encode(tmp_path / name, FRAMES, codec, options, muxer=muxer)
    with av.open(str(path)) as container:
        end = list(container.demux(video=0))[24].pos
    whole = path.read_bytes()
    path.write_bytes(whole[:end] + filler * (len(whole) - end))
    with pytest.warns(VideoWarning, match='cut short'):
        total = count_frames(path)
        assert 23 <= total <= 25
        assert numbers_of(read_frames(path, range(total))[:22]) == list(range(22))


def test_a_file_that_contradicts_its_index_is_read_in_order(tmp_path):
    path = encode(tmp_path / 'damaged.webm', FRAMES, *ENCODINGS['vp9.webm'])
    with av.open(str(path)) as container:
        last = bytes(list(container.demux(video=0))[39])
    before, _, after = path.read_bytes().rpartition(last)
    path.write_bytes(before + b'\x01' * len(last) + after)
    with pytest.warns(VideoWarning, match='damaged'):
        sample = read_sample(path, lambda count, fps: np.array([count - 1]), None)
    assert (sample.total_frames, numbers_of(sample.frames)) == (39, [38])


def test_iterating_keeps_no_frames(tmp_path):
    write_video(tmp_path / 'long.mp4', numbered_frames(300), 30)
    frames = iter_frames(tmp_path / 'long.mp4')
    next(frames)
    tracemalloc.start()
    count = sum(1 for _ in frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 299
    assert peak < 20 * FRAMES[0].nbytes


REAL_NUMBERS = {
    'anim.gif': range(60),
    'editlist_cut.mp4': [*range(45, 136), 137],
    'one_frame.mp4': range(1),
    'seven_frames.mp4': range(7),
    'vfr.mp4': [*range(60), *range(60, 150, 5)],
}
REAL_FAULTS = {
    'audio_only.mp4': 'only audio',
    'html_page.mp4': 'web page',
    'truncated_nomoov.mp4': 'cut short',
    'zero_bytes.mp4': 'empty',
}


def test_real_awkward_files(real_data):
    paths = find_videos(real_data / 'awkward')
    assert len(paths) == 26
    for path in paths:
        if path.name in REAL_FAULTS:
            with pytest.raises(VideoError, match=REAL_FAULTS[path.name]):
                count_frames(path)
        elif path.name == 'truncated_faststart.mp4':
            with pytest.warns(VideoWarning, match='cut short'):
                assert_shows(path, list(range(91)))
        else:
            assert_shows(path, list(REAL_NUMBERS.get(path.name, range(150))))
            assert probe(path).width / probe(path).height == pytest.approx(4 / 3, abs=0.01)


def test_real_clips_equal_plain_decoding(real_data):
    for path in find_videos(real_data / 'clips'):
        with av.open(str(path), **LENIENT_METADATA) as container:
            expected = list(container.decode(video=0))
        indices = [len(expected) - 1, 1, len(expected) // 2]
        assert count_frames(path) == len(expected)
        for picture, index in zip(read_frames(path, indices), indices, strict=True):
            plain = expected[index].to_ndarray(format='rgb24', width=picture.shape[1])
            tolerance = 0 if plain.shape[1] == expected[index].width else 3
            assert np.abs(picture.astype(int) - plain).mean() <= tolerance
