import pytest

from mmovar.catalog.lists.groups import video_groups
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.errors import InputError

FILES = ['run/p1 a.mp4#t=0,1', 'run/p1 a.mp4#t=1,2', 'run/p2_b.mp4', 'sit/p1_c']


def groups(folder, text=None, group=None):
    root, table = folder / 'train', folder / 'groups.csv'
    table.write_text(text or '')
    return video_groups([f'{root}/{file}' for file in FILES], root, group, text and table)


def test_a_video_is_its_own_group_and_its_segments_share_it(tmp_path):
    assert groups(tmp_path) == ['run/p1 a.mp4', 'run/p1 a.mp4', 'run/p2_b.mp4', 'sit/p1_c']


def test_an_expression_sees_neither_the_root_nor_the_times(tmp_path):
    assert groups(tmp_path, group=r'^\w+/(p\d)') == ['p1', 'p1', 'p2', 'p1']
    assert groups(tmp_path, group='.$') == ['4', '4', '4', 'c']


@pytest.mark.filterwarnings('ignore:.*(left out|read the column)')
@pytest.mark.parametrize('start', ['train/', './train/', 'train\\', ''])
@pytest.mark.parametrize(
    'form',
    [
        'video,source\n{0}run/p1 a.mp4,A\n{0}run/p2_b.mp4,B\n{0}sit/p1_c,A\ntest/x.mp4,C',
        '\ufeffMine\r\nGroup;label;File\r\nA;x;{0}run/p1 a\r\nB;x;{0}run/p2_b\r\nA;y;{0}sit/p1_c/',
        'file,camera\n{0}run/p1 a.mp4,A\n{0}run/p2_b.mp4,B\n{0}sit/p1_c,A',
        '{0}run/p1 a.mp4 A\n{0}run/p2_b.mp4 B\n{0}sit/p1_c A',
        'video,start,end,person\n{0}run/p1 a.mp4,5,6,A\n{0}run/p2_b.mp4,,,B\n{0}sit/p1_c,,,A',
    ],
)
def test_saved_forms_give_the_same_groups(tmp_path, form, start):
    assert groups(tmp_path, form.format(start)) == ['A', 'A', 'B', 'A']


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('video,group\ntrain/run/p1 a.mp4,A', r'no group for .*p2_b\.mp4'),
        ('video,group\na.mp4,A\na.mp4,B', "line 3: .* in both 'A' and 'B'"),
        ('video,group\na.mp4,', 'line 2: .* has no group'),
        ('video,camera,day\na.mp4,A,B', 'no column is titled as the "group"'),
    ],
)
def test_doubt_is_an_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        groups(tmp_path, text)


@pytest.mark.parametrize(
    ('one', 'same', 'other'),
    [
        ('Zoë K', 'zoe\u0308  k.', 'Zoe K'),
        ('7', '07.0', '70'),
        ('0', '０', '-1'),
        ('a-b', 'A-B', 'a_b'),
    ],
)
def test_spellings_of_a_group_are_one_group(tmp_path, one, same, other):
    text = f'file,group\nrun/p1 a.mp4,{one}\nrun/p2_b.mp4,{other}\nsit/p1_c,{same}'
    assert groups(tmp_path, text) == [one, one, other, one]


def test_only_one_source_of_groups(tmp_path):
    with pytest.raises(InputError, match='not both'):
        groups(tmp_path, 'a.mp4 A', 'p')


def test_jhmdb_has_no_source_on_both_sides(real_data):
    table, sides = real_data / 'real/jhmdb/groups.csv', []
    for root in (table.parent / 'train', table.parent / 'test'):
        sides.append(video_groups(find_labelled_videos(root).files, root, groups=table))
    assert list(map(len, sides)) == [336, 257]
    assert len(set(sides[0])) < 336 and set(sides[0]).isdisjoint(sides[1])
