import os

import pytest

from mmovar.errors import InputError
from mmovar.video import VideoError, VideoWarning, find_videos
from mmovar.video.source import Source

pytestmark = pytest.mark.filterwarnings('error')


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b'12345')


def series(pattern, count=10):
    return [pattern.format(number) for number in range(1, count + 1)]


def found(root):
    return [path.relative_to(root).as_posix() for path in find_videos(root)]


def test_videos_are_found_at_any_depth_and_in_any_case(tmp_path):
    wanted = ['a/deep/1.MOV', 'b.Avi', 'c.mp4/2.mp4']
    for name in [*reversed(wanted), 'a/._1.mp4', '.trash/3.mp4', 'a/notes.txt']:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_videos(tmp_path) == [tmp_path / name for name in wanted]


def test_links_are_followed_but_not_in_circles(tmp_path):
    store, data = tmp_path / '.store', tmp_path / 'data'
    store.mkdir()
    data.mkdir()
    (store / '1.mp4').touch()
    (data / 'run').symlink_to(store)
    (store / 'back').symlink_to(data)
    assert find_videos(data) == [data / 'run' / '1.mp4']


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match='absent'):
        find_videos(tmp_path / 'absent')


def test_folders_of_frames_are_videos(tmp_path):
    touch(tmp_path, *series('run/1/img_{}.jpg'), *series('run/1/masks/{}.png'), 'run/1/notes.txt')
    touch(tmp_path, *series('run/2/{}.PNG', 2), 'run/1.jpg', 'run/2.jpg', 'run/3/cover1.jpg')
    assert found(tmp_path) == ['run/1', 'run/2']
    assert found(tmp_path / 'run/2') == ['.']


def test_files_and_folders_of_frames_mix(tmp_path):
    touch(tmp_path, 'run/a.mp4', *series('run/b/{}.jpg'))
    assert found(tmp_path) == ['run/a.mp4', 'run/b']


@pytest.mark.parametrize(
    'pictures',
    [
        ['run/thumbnail.jpg'],
        series('run/{}.jpg', 6),
        series('{}.jpg', 6),
        ['charts/loss.png', 'charts/top1.png', 'charts/confusion.png'],
    ],
)
def test_other_pictures_are_not_videos(tmp_path, pictures):
    touch(tmp_path, 'run/clip1.mp4', *pictures)
    assert found(tmp_path) == ['run/clip1.mp4']


@pytest.mark.parametrize(
    'pictures',
    [
        series('frames/clip1/{}.jpg'),
        series('small/clip{}.jpg'),
        series('charts/{}.png', 7),
        series('run/Thumbnails/{}.jpg'),
        [*series('results/plot{}.png'), 'results/index.html'],
    ],
)
def test_pictures_that_may_be_about_the_videos_are_passed_over_aloud(tmp_path, pictures):
    touch(tmp_path, 'run/clip1.mp4', *pictures)
    with pytest.warns(VideoWarning, match='passing over 1 folder'):
        assert found(tmp_path) == ['run/clip1.mp4']


def test_an_identity_follows_the_file_or_the_frames(tmp_path):
    touch(tmp_path, 'a.mp4', *series('b/{}.jpg', 3), 'b/notes.txt')
    file, folder = tmp_path / 'a.mp4', tmp_path / 'b'
    assert Source(file).stamp() == Source(f'{file}#t=1,2').stamp() == (5, file.stat().st_mtime_ns)
    size, changed = Source(folder).stamp()
    assert size == 15
    os.utime(folder / '2.jpg', ns=(0, changed + 10**9))
    assert Source(f'{folder}#t=0,1').stamp() == (15, changed + 10**9)
    with pytest.raises(VideoError, match='no such file'):
        Source(tmp_path / 'absent.mp4').stamp()
