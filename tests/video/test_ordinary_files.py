"""What recorders and network drives really write."""

import av
import numpy as np
import pytest
from PIL import Image

from mmovar.video import VideoError, VideoWarning, find_videos, iter_frames, probe, read_frames
from mmovar.video.reading import timed_frames
from mmovar.video.source import Source
from tests.video.footage import assert_shows, encode, numbered_frames, numbers_of

FRAMES = numbered_frames(12)


def times_of(path):
    return [round(time * 30) for time, _ in iter_frames(path)]


def test_a_raw_stream_is_found_and_read(tmp_path):
    path = encode(tmp_path / 'cam.h264', FRAMES)
    assert find_videos(tmp_path) == [path]
    assert_shows(path, list(range(12)))


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'ts'])
def test_a_gap_keeps_its_length_and_shows_nothing(suffix, tmp_path):
    stamps = [*range(6), *range(1800, 1806)]
    path = encode(tmp_path / f'a.{suffix}', FRAMES, options=dict(bf='0'), stamps=stamps)
    assert times_of(path) == stamps
    assert max(frame.end - frame.time for frame in timed_frames(path)) < 0.1
    with pytest.raises(VideoError, match='in a gap'):
        read_frames(f'{path}#t=20,30', [0])
    assert numbers_of(read_frames(f'{path}#t=50,60.1', range(3))) == [6, 7, 8]


def test_a_frame_that_is_shown_for_long_is_in_the_segments_that_it_covers(tmp_path):
    path = encode(tmp_path / 'a.mp4', FRAMES[:4], options=dict(bf='0'), stamps=[0, 90, 300, 301])
    (frame,) = timed_frames(f'{path}#t=5,9')
    assert float(frame.end - frame.time) == pytest.approx(4)
    assert numbers_of(read_frames(f'{path}#t=5,9', [0])) == [1]


def test_time_runs_on_where_two_recordings_were_joined(tmp_path):
    parts = [encode(tmp_path / f'{n}.ts', FRAMES, stamps=range(n, n + 12)) for n in (9000, 0)]
    (joined := tmp_path / 'joined.ts').write_bytes(b''.join(part.read_bytes() for part in parts))
    assert times_of(joined) == list(range(24))
    assert (probe(joined).duration or 0) < 1


@pytest.mark.parametrize('suffix', ['mp4', 'mkv'])
def test_times_count_from_the_files_start_whatever_its_clock_reads(suffix, tmp_path):
    path = encode(tmp_path / f'a.{suffix}', FRAMES, options=dict(bf='0'), stamps=range(600, 612))
    assert times_of(path) == list(range(12))
    assert probe(path).clock == pytest.approx(20)


def test_a_second_camera_is_mentioned(tmp_path):
    with av.open(str(path := tmp_path / 'two.mkv'), 'w') as container:
        streams = [container.add_stream('mpeg4', 30, width=64, height=48) for _ in range(2)]
        for stream, frames in zip(streams, (FRAMES, FRAMES[::-1].copy()), strict=True):
            for picture in (*frames, None):
                frame = picture if picture is None else av.VideoFrame.from_ndarray(picture)
                container.mux(stream.encode(frame))
    with pytest.warns(VideoWarning, match='2 video streams.* -map 0:1'):
        assert numbers_of(read_frames(path, [0])) == [0]


@pytest.mark.parametrize('bits', [10, 12, 16])
def test_deep_pictures_are_as_bright_as_they_were_taken(bits, tmp_path):
    for number, frame in enumerate(FRAMES[:3]):
        Image.fromarray(frame[..., 0].astype(np.uint16) << bits - 8).save(
            tmp_path / f'{number}.png'
        )
    assert np.array_equal(read_frames(tmp_path, range(3)), FRAMES[:3])
    with pytest.raises(VideoError, match='--fps'):
        Source(tmp_path).timed()


def test_only_a_systems_own_files_are_passed_over_without_a_word(tmp_path):
    for name in ('a.mp4', '@eaDir/a.mp4/preview.mp4', '#recycle/a.mp4', 'notes.txt', 'ch1.rec'):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(20_000))
    with pytest.warns(VideoWarning, match=r'1 file\(s\) of an unknown kind, such as \S+ch1.rec'):
        assert find_videos(tmp_path) == [tmp_path / 'a.mp4']


def test_files_that_differ_only_in_the_middle_are_two_videos(tmp_path):
    for name in (b'a', b'b'):
        (tmp_path / name.decode()).write_bytes(bytes(10**5) + name * 10**5 + bytes(10**5))
    assert Source(tmp_path / 'a').content() != Source(tmp_path / 'b').content()


def test_what_may_be_a_video_is_not_passed_over_in_silence(tmp_path):
    pictures = list(map(Image.fromarray, FRAMES))
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f'{number}.png')
    pictures[0].save(tmp_path / 'preview.gif')
    (tmp_path / 'talk.ogg').write_bytes(bytes(20_000))
    with pytest.warns(VideoWarning) as caught:
        assert find_videos(tmp_path) == [tmp_path / 'preview.gif']
    assert ['talk.ogg' in str(each.message) for each in caught] == [False, True]
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / 'pages.tiff', save_all=True, append_images=rest)
    with pytest.raises(VideoError, match='several pictures'):
        read_frames(tmp_path / 'pages.tiff', [0])
