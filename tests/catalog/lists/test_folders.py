import pytest

from mmovar.catalog.lists.folders import locate
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.errors import InputError
from mmovar.video import VideoWarning


@pytest.fixture
def root(tmp_path):
    for file in ('a/1.mp4', 'b/1.mp4', 'b/42.webm', 'b/abcdefghijk.mkv', 'b/e\u0301.MOV'):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    return tmp_path


def test_entries_find_their_files(root):
    found = {
        './a/1.mp4': 'a/1.mp4',
        str(root / 'b/1.mp4'): 'b/1.mp4',
        '42': 'b/42.webm',
        'abcdefghijk_000001_000011': 'b/abcdefghijk.mkv',
        'B/\u00e9.mov': 'b/e\u0301.MOV',
        'a/42.webm': 'a/42.webm',  # It is missing, and its namesake elsewhere is another video.
    }
    assert list(locate(root, list(found))) == [str(root / file) for file in found.values()]


def test_one_loose_entry_in_a_long_list_is_found(root):
    assert locate(root, ['a/1.mp4', '42'] + ['a/1.mp4'] * 1000)[1] == str(root / 'b/42.webm')


@pytest.mark.parametrize(('file', 'message'), [('1.mp4', 'may be'), ('2.mp4', 'has none of')])
def test_doubt_and_absence(root, file, message):
    with pytest.raises(InputError, match=message):
        locate(root, [file])


def test_segments_and_folders_of_frames_are_found(root):
    for frame in ('c/7/1.jpg', 'c/7/2.jpg'):
        (root / frame).parent.mkdir(parents=True, exist_ok=True)
        (root / frame).touch()
    (root / 'd').mkdir()
    (root / 'd/d.mp4').touch()
    with pytest.warns(VideoWarning):
        found = locate(root, ['c/7', 'c/7#t=0,1', '42#t=1,2.5', 'd'])
    assert list(found) == [
        f'{root}/{it}' for it in ('c/7', 'c/7#t=0,1', 'b/42.webm#t=1,2.5', 'd/d.mp4')
    ]


def test_a_backslash_on_disk_is_found_however_long_the_list(root):
    (root / 'sit\\stand').mkdir()
    (root / 'sit\\stand/1.mp4').touch()
    files = ['a/1.mp4', 'sit/stand/1.mp4'] + ['a/1.mp4'] * 1000
    assert locate(root, files)[1] == str(root / 'sit\\stand/1.mp4')


@pytest.mark.parametrize(
    'file', ['x' * 300 + '.mp4', 'a' + '.mp4' * 2400], ids=['long', 'suffixes']
)
def test_an_impossible_name_is_a_missing_video(root, file):
    assert locate(root, [file, 'a/1.mp4'])[0] == f'{root}/{file}'


def test_a_video_in_no_class_folder_is_mentioned(root):
    (root / 'loose.mp4').touch()
    with pytest.warns(UserWarning, match="in no class folder: 'loose.mp4'"):
        assert find_labelled_videos(root).classes == ('a', 'b')


def test_classes_may_be_empty_on_request(root):
    with pytest.warns(UserWarning, match="the class 'c'.* Left out the folder 'a'"):
        found = find_labelled_videos(root, classes=['c', 'b'], empty_classes=True)
    assert (found.classes, set(found.labels)) == (('c', 'b'), {1})
    for classes, allowed in ((['c', 'b'], False), (['c'], True)):
        with pytest.raises(InputError, match="no folder of videos for the class 'c'"):
            find_labelled_videos(root, classes=classes, empty_classes=allowed)
