import os
import pickle
import select
import socket

import av
import numpy as np
import pytest

from mmovar.video import VideoError, count_frames, iter_frames, probe, read_frames, write_video
from tests.video.footage import encode, numbered_frames


def assert_refused(path, cause):
    for read in (probe, count_frames, lambda p: read_frames(p, [0]), lambda p: [*iter_frames(p)]):
        with pytest.raises(VideoError) as caught:
            read(path)
        assert caught.value.path == str(path)
        assert cause in caught.value.cause


@pytest.mark.parametrize(
    ('content', 'cause'),
    [
        (b'', 'empty'),
        (b'\n<!DOCTYPE HTML><html>Not found</html>', 'web page'),
        (b'version https://git-lfs.github.com/spec/v1\n', 'Git LFS'),
        (b'\x89PNG\r\n\x1a\n' + bytes(99), 'still picture'),
        (b'Lorem ipsum. ' * 99, 'not a video'),
    ],
    ids=['empty', 'page', 'pointer', 'picture', 'text'],
)
def test_other_content_is_named(tmp_path, content, cause):
    (tmp_path / 'clip.mp4').write_bytes(content)
    assert_refused(tmp_path / 'clip.mp4', cause)


def test_what_is_not_a_file_is_named(tmp_path):
    os.mkfifo(tmp_path / 'pipe.mp4')
    assert_refused(tmp_path / 'pipe.mp4', 'pipe')
    assert_refused(tmp_path / 'absent.mp4', 'no such file')
    assert_refused(tmp_path, 'folder')


def test_a_file_cut_before_its_index_or_its_first_frame(tmp_path):
    for name, muxer in (('plain.mp4', None), ('fast.mp4', {'movflags': 'faststart'})):
        path = encode(tmp_path / name, numbered_frames(5), muxer=muxer)
        whole = path.read_bytes()
        path.write_bytes(whole[: whole.index(b'mdat') + 50])
        assert_refused(path, 'cut short')


def test_sound_alone(tmp_path):
    with av.open(str(tmp_path / 'song.mp4'), 'w') as container:
        stream = container.add_stream('aac', 8000, layout='mono')
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), 'fltp', 'mono')
        silence.sample_rate = 8000
        container.mux(stream.encode(silence) + stream.encode(None))
    assert_refused(tmp_path / 'song.mp4', 'only audio')


@pytest.mark.parametrize('name', ['clip.avi', 'clip.mkv', 'clip.mp4'])
def test_titles_in_an_unknown_encoding_do_no_harm(tmp_path, name):
    def entitle(stream):
        stream.metadata['title'] = stream.container.metadata['title'] = 'Cafe-Cafe'

    path = encode(tmp_path / name, numbered_frames(3), 'mpeg4', prepare=entitle)
    assert b'Cafe-Cafe' in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b'Cafe-Cafe', b'Caf\xe9\xff\xfeaf\xe9'))
    assert count_frames(path) == 3


def test_frames_past_the_limit(tmp_path):
    (tmp_path / 'huge.y4m').write_bytes(b'YUV4MPEG2 W9000 H9000 F30:1 C420\nFRAME\n')
    assert_refused(tmp_path / 'huge.y4m', '9000×9000 are past the limit')


def test_scaling_past_the_limit(tmp_path):
    write_video(tmp_path / 'clip.mp4', numbered_frames(1), 30)
    with pytest.raises(VideoError, match='past the limit'):
        next(iter_frames(tmp_path / 'clip.mp4', short_side=9000))


def test_a_playlist_does_not_lead_to_another_file(tmp_path):
    write_video(tmp_path / 'other.mp4', numbered_frames(3), 30)
    playlist = tmp_path / 'clip.mp4'
    playlist.write_text('ffconcat version 1.0\nfile other.mp4\n')
    with av.open(str(playlist)) as unguarded:
        assert len(list(unguarded.decode(video=0))) == 3
    assert_refused(playlist, 'playlist')
    assert_refused(f'concat:{tmp_path}/other.mp4', 'not a local file')


def test_nothing_is_fetched(tmp_path):
    with socket.create_server(('127.0.0.1', 0)) as server:
        url = f'http://127.0.0.1:{server.getsockname()[1]}/clip.ts'
        assert_refused(url, 'URL')
        for name in ('clip.mp4', 'clip.m3u8'):
            playlist = f'#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n'
            (tmp_path / name).write_text(playlist)
            assert_refused(tmp_path / name, 'playlist')
        assert select.select([server], [], [], 0)[0] == []


@pytest.mark.parametrize('name', ['take 12:30.mp4', 'pipe:clip.mp4', '%03d 跑步.MP4', 'clip.txt'])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(name, numbered_frames(3), 30)
    assert count_frames(name) == 3


def test_the_error_survives_a_worker_process():
    error = pickle.loads(pickle.dumps(VideoError('a.mp4', 'the file is empty.')))
    assert (error.path, error.cause) == ('a.mp4', 'the file is empty.')
    assert str(error) == 'a.mp4: the file is empty.'
    assert str(pickle.loads(pickle.dumps(VideoError(str(error))))) == str(error)
