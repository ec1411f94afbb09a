import pytest

from mmovar.errors import InputError
from mmovar.video import find_videos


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
