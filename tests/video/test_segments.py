import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmovar.errors import InputError
from mmovar.video import (
    VideoError,
    VideoWarning,
    count_frames,
    find_videos,
    iter_frames,
    probe,
    read_frames,
    transcode,
)
from mmovar.video.decoder import Decoder, open_decoder
from mmovar.video.index import MisleadingIndex, PacketIndex, build_index
from mmovar.video.source import Source, segment_name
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

FRAMES = numbered_frames(90)
SEEKABLE = list(ENCODINGS)[:5]


@pytest.fixture(scope='module')
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp('videos')
    names = [*SEEKABLE, 'h264.ts', 'xvid.avi']
    return {name: encode(folder / name, FRAMES, *ENCODINGS[name]) for name in names}


@pytest.mark.parametrize('name', [*SEEKABLE, 'h264.ts', 'xvid.avi'])
def test_a_segment_is_the_frames_that_start_in_it(videos, name):
    segment = segment_name(videos[name], 1.3, 2)
    assert_shows(segment, list(range(39, 60)))
    times, frames = zip(*iter_frames(segment), strict=True)
    assert times == pytest.approx(np.arange(21) / 30, abs=1e-3)
    np.testing.assert_array_equal(frames, read_frames(videos[name], range(39, 60)))
    assert probe(segment).duration == pytest.approx(0.7)


@settings(max_examples=120)
@given(st.sampled_from(SEEKABLE), st.integers(0, 89), st.integers(1, 20), st.sampled_from([3, 6]))
def test_the_index_alone_finds_any_segment_however_it_is_rounded(
    videos, name, first, count, digits
):
    times = (round(number / 30, digits) for number in (first, first + count))
    with open_decoder(Source(segment_name(videos[name], *times))) as source:
        index = build_index(source)
        frames = [frame for _, frame in index.fetch(list(range(len(index))))]
    pictures = [frame.to_ndarray(format='rgb24') for frame in frames]
    assert numbers_of(pictures) == list(range(90))[first : first + count]


def test_little_of_a_long_file_is_read(tmp_path, monkeypatch):
    path = encode(tmp_path / 'long.mp4', numbered_frames(900), options=B_FRAMES)
    packets, read = Decoder.packets, []
    monkeypatch.setattr(
        Decoder, 'packets', lambda self: (read.append(p) or p for p in packets(self))
    )
    assert numbers_of(frame for _, frame in iter_frames(f'{path}#t=15,15.1')) == [450, 451, 452]
    assert len(read) < 90


def test_iterating_goes_on_in_order_where_the_index_misleads(videos, monkeypatch):
    fetch = PacketIndex.fetch

    def fail_midway(self, numbers):
        yield from fetch(self, numbers[:4])
        raise MisleadingIndex

    monkeypatch.setattr(PacketIndex, 'fetch', fail_midway)
    frames = iter_frames(segment_name(videos['h264.mp4'], 1, 1.3))
    assert numbers_of(frame for _, frame in frames) == list(range(30, 39))


def test_times_count_from_the_first_frame_shown(videos, tmp_path):
    def shifted(by):
        def shift(packets):
            for packet in packets:
                packet.pts += by * packets[0].duration
                packet.dts += by * packets[0].duration
            return packets

        return remux(videos['h264.mp4'], tmp_path / f'{by}.mp4', shift)

    assert_shows(f'{shifted(-5)}#t=0,0.2', list(range(5, 11)))
    assert_shows(f'{shifted(-5)}#t=1,1.2', list(range(35, 41)))
    assert_shows(f'{shifted(60)}#t=1,1.2', list(range(30, 36)))


def test_a_varying_rate_is_cut_by_time(tmp_path):
    path = encode(tmp_path / 'a.mkv', FRAMES[:40], stamps=[*range(20), *range(20, 120, 5)])
    assert_shows(f'{path}#t=1,2', list(range(22, 28)))


@pytest.mark.parametrize('name', ['h264.mp4', 'xvid.avi'])
def test_the_edges(videos, name):
    path = videos[name]
    assert_shows(f'{path}#t=1.01,1.02', [30])
    assert_shows(f'{path}#t=0,0.0001', [0])
    assert_shows(f'{path}#t=2.98,3', [89])
    assert_shows(f'{path}#t=2.9,4', [87, 88, 89])
    assert probe(f'{path}#t=2,4').duration == pytest.approx(1, abs=0.04)
    with pytest.warns(VideoWarning, match=r'goes on after the video ends, at 3\.0'):
        assert_shows(f'{path}#t=2.9,150', [87, 88, 89])


@pytest.mark.parametrize('name', ['h264.mp4', 'h264.mkv', 'xvid.avi'])
@pytest.mark.parametrize(
    ('times', 'cause'),
    [
        ('3,4', r'starts after the video ends, at 3\.00 seconds'),
        ('9000000,9000001', 'starts after the video ends'),
        ('2,2', 'must end after it starts'),
        ('2,1', 'must end after it starts'),
        ('0,' + '9' * 400, 'within 100,000,000 seconds'),
        ('0:01,0:02', 'named PATH#t=START,END'),
    ],
    ids=range(6),
)
def test_an_impossible_segment_is_named(videos, name, times, cause):
    segment = f'{videos[name]}#t={times}'
    for read in (probe, count_frames, lambda p: read_frames(p, [0]), lambda p: [*iter_frames(p)]):
        with pytest.raises(VideoError, match=cause) as caught:
            read(segment)
        assert caught.value.path == segment


def test_a_segment_is_copied_but_not_over_its_video(videos, tmp_path):
    segment = segment_name(videos['h264.mp4'], 1, 1.5)
    transcode(segment, tmp_path / 'copy.mp4')
    assert_shows(tmp_path / 'copy.mp4', list(range(30, 45)))
    assert probe(tmp_path / 'copy.mp4').duration == pytest.approx(0.5)
    with pytest.raises(InputError, match='replace its original'):
        transcode(segment, videos['h264.mp4'])


def assert_is_cut_from_the_whole(path, start, end):
    timed = iter_frames(path, 32)
    expected = [frame for time, frame in timed if start <= time + 1e-3 < end]
    segment = segment_name(path, start, end)
    assert count_frames(segment) == len(expected)
    np.testing.assert_array_equal([frame for _, frame in iter_frames(segment, 32)], expected)


def test_real_segments(real_data):
    folder = real_data / 'real' / 'falls'
    for row in csv.DictReader((folder / 'segments.csv').read_text().splitlines()):
        if row['label'] == 'falling':
            assert_is_cut_from_the_whole(
                folder / row['video'], float(row['start']), float(row['end'])
            )


def test_segments_of_real_awkward_files(real_data):
    unfit = ('audio', 'html', 'one', 'seven', 'truncated', 'zero')
    for path in find_videos(real_data / 'awkward'):
        if not path.name.startswith(unfit):
            assert_is_cut_from_the_whole(path, 1.7, 2.6)
