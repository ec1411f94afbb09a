import pytest

from mmovar.catalog.lists.folders import locate
from mmovar.errors import InputError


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
