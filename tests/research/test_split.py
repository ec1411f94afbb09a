import csv
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from mmovar.catalog import read_video_list
from mmovar.catalog.lists.label_file import read_label_file
from mmovar.catalog.lists.labelled_videos import find_labelled_videos
from mmovar.cli import main
from mmovar.errors import InputError
from mmovar.research.preparation.division import Video, shortfalls
from mmovar.research.preparation.split import split
from tests.tiny import write_class_folders

SIDES = ('train', 'val', 'test')


def lay_out(root, sizes):
    for name, size in sizes.items():
        (root / name).mkdir(parents=True)
        for person in range(size):
            (root / name / f'p{person} clip.mp4').touch()
    return root


def read(root, name, classes='classes', folder='splits'):
    listed = read_video_list(root / folder / f'{name}.txt', root / folder / f'{classes}.txt')
    return {file: listed.classes[n] for file, n in zip(listed.files, listed.labels, strict=True)}


@pytest.fixture
def root(tmp_path):
    return lay_out(tmp_path, {'run': 40, '跑步, fast': 20, 'sit_up': 3})


def test_each_class_is_divided_in_proportion(root):
    assert split(root).notes == []
    sides = [read(root, side) for side in SIDES]
    assert [Counter(side.values()) for side in sides] == [
        {'run': run, '跑步, fast': fast, 'sit_up': 1} for run, fast in ((28, 14), (6, 3), (6, 3))
    ]
    joined = sorted(item for side in sides for item in side.items())
    assert joined == sorted((str(p.relative_to(root)), p.parent.name) for p in root.glob('*/*.mp4'))


def test_the_seed_alone_settles_the_lists(root):
    files = sorted((path.relative_to(root) for path in root.glob('*/*.mp4')), reverse=True)
    (root / 'all.txt').write_text(''.join(f'{file}\t{file.parent}\n' for file in files * 2))
    split(root)
    split(root, video_list=root / 'all.txt', out=root / 'listed')
    split(root, seed=1, out=root / 'other')
    assert read(root, 'test', folder='listed') == read(root, 'test')
    assert read(root, 'test', folder='other') != read(root, 'test')


@pytest.mark.parametrize('seed', range(5))
def test_groups_stay_on_one_side(tmp_path, seed):
    root = lay_out(tmp_path, dict(run=9, walk=9, sit=9))
    split(root, group=r'/(p\d+)', val=0, test=1 / 3, seed=seed)
    train, test = ({file.split('/')[1] for file in read(root, side)} for side in ('train', 'test'))
    assert (len(train), len(test), train & test) == (6, 3, set())
    assert not (root / 'splits/val.txt').exists()


@pytest.mark.parametrize('seed', range(6))
def test_large_groups_leave_training_its_share(tmp_path, seed):
    (tmp_path / 'run').mkdir()
    for person, takes in enumerate((14, 3, 3)):
        for take in range(takes):
            (tmp_path / f'run/p{person}_{take}.mp4').touch()
    report = split(tmp_path, group=r'p\d', seed=seed)
    assert [report.files[f'{side}.txt'] for side in SIDES] == [14, 3, 3] and not report.notes


def test_training_loses_no_class_for_the_sake_of_its_share(tmp_path):
    for (name, person), takes in dict(ap=5, bp=1, aq=1, bq=2, ar=20).items():
        (tmp_path / name).mkdir(exist_ok=True)
        for take in range(takes):
            (tmp_path / f'{name}/{person}_{take}.mp4').touch()
    split(tmp_path, group='/(.)_', seed=1)
    assert set(read(tmp_path, 'train').values()) == {'a', 'b'}


def test_shares_that_the_groups_rule_out_are_noted(tmp_path):
    lay_out(tmp_path, {'run': 9})
    (tmp_path / 'groups.csv').write_text(''.join(f'run/p{n} clip.mp4,{n % 3}\n' for n in range(9)))
    assert split(tmp_path, groups=tmp_path / 'groups.csv').notes == [
        f'{side}.txt has 33% of the videos, where {share}% were asked for.'
        for side, share in zip(SIDES, (70, 15, 15), strict=True)
    ]


def test_a_class_that_training_is_short_of_is_named():
    few, many = [Video('a.mp4', 'rare')], [Video('b.mp4', 'common')]
    sides = dict(train=few * 2 + many * 48, test=few * 8 + many * 42)
    assert shortfalls(sides, dict(train=0.5, test=0.5)) == []
    sides['train'].pop(0)
    assert shortfalls(sides, dict(train=0.5, test=0.5)) == [
        "train.txt has less than half its share of 'rare'."
    ]


def test_groups_from_a_file(tmp_path):
    root = lay_out(tmp_path / 'videos', dict(run=9, walk=9))
    rows = [f'{path.relative_to(tmp_path)},{path.name[:2]}' for path in root.glob('*/*')]
    (tmp_path / 'groups.csv').write_text('\n'.join(['video,source', *rows]))
    assert main(['split', str(root), '--groups', str(tmp_path / 'groups.csv')]) == 0
    split(root, group=r'/(p\d+)', out=root / 'other')
    assert all(read(root, side) == read(root, side, folder='other') for side in SIDES)


@pytest.mark.filterwarnings('ignore:.*a second class')
def test_segments_are_written_as_columns_and_stay_with_their_video(tmp_path):
    rows = [(0, 1.5, 'run'), (2, 10, 'sit'), (2, 10, 'read'), (10, 12, 'run'), ('', '', 'run')]
    text = 'video,start,end,label\n'
    for number in range(6):
        (tmp_path / f'{number}.mp4').touch()
        text += ''.join(f'{number}.mp4,{start},{end},{name}\n' for start, end, name in rows)
    (tmp_path / 'all.csv').write_text(text)
    split(tmp_path, video_list=tmp_path / 'all.csv')
    videos = []
    for side in SIDES:
        header, *lines = csv.reader(
            (tmp_path / f'splits/{side}.txt').read_text().splitlines(), delimiter='\t'
        )
        assert header == ['file', 'start', 'end', 'class_name']
        videos += (own := {line[0] for line in lines})
        assert sorted(lines) == sorted([file, *map(str, row)] for file in own for row in rows)
    assert sorted(videos) == [f'{number}.mp4' for number in range(6)]


@pytest.mark.parametrize(
    'name',
    ['sit\\stand', 'walk;run', '0 1.5 walk', 'action', 'a.mp4 b', '# 1', 'say "hi"', 'sep=,'],
)
def test_an_odd_class_folder_comes_back_whole(tmp_path, name):
    split(lay_out(tmp_path, {name: 3, 'walk': 3}))
    for side, classes in product(SIDES, (None, tmp_path / 'splits/classes.txt')):
        found = find_labelled_videos(tmp_path, tmp_path / f'splits/{side}.txt', classes)
        folders = [Path(file).parent.name for file in found.files if Path(file).is_file()]
        assert folders == [found.classes[label] for label in found.labels]
        assert set(folders) == {name, 'walk'}


@pytest.mark.parametrize('name', [' sit', 'sit\nstand', 'sit\tstand', 'Walk'])
def test_a_name_that_no_list_can_carry_is_refused(tmp_path, name):
    with pytest.raises(InputError, match='Rename'):
        split(lay_out(tmp_path, {name: 3, 'walk': 3}))
    assert not (tmp_path / 'splits').exists()


def test_few_shot_and_base_to_novel(root, capsys):
    assert main(['split', str(root), '--shots', '2', '4', '--base-to-novel']) == 0
    assert "train_2shot.txt has fewer than 2 videos of 'sit_up'" in capsys.readouterr().out
    two, four, train = (read(root, name) for name in ('train_2shot', 'train_4shot', 'train'))
    assert two.items() < four.items() < train.items()
    assert Counter(four.values())['run'] == 4
    assert read_label_file(root / 'splits/novel_classes.txt').names == ('sit_up',)
    assert set(read(root, 'base_train_2shot', 'base_classes').values()) == {'run', '跑步, fast'}
    halves = read(root, 'base_test', 'base_classes') | read(root, 'novel_test', 'novel_classes')
    assert halves == read(root, 'test')


def test_classes_named_by_numerals(tmp_path):
    root = lay_out(tmp_path, {str(number): 3 for number in range(11)})
    split(root)
    assert all(file.split('/')[0] == name for file, name in read(root, 'val').items())


def test_earlier_lists_change_only_on_request(root):
    split(root, shots=[2])
    before = read(root, 'train')
    split(root)
    with pytest.raises(InputError, match='--overwrite'):
        split(root, seed=1)
    with pytest.raises(InputError, match='the list that is being divided'):
        split(root, video_list=root / 'splits/train.txt', test=0, val=0.3, overwrite=True)
    assert read(root, 'train') == before and (root / 'splits/train_2shot.txt').exists()
    split(root, seed=1, overwrite=True)
    assert read(root, 'train') != before and not (root / 'splits/train_2shot.txt').exists()


def test_dropping_a_side_is_a_change(root):
    split(root, val=0)
    (root / 'splits/val.txt').write_text('mine')
    with pytest.raises(InputError, match=r'val\.txt'):
        split(root, val=0)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(test=20), 'sum is below 1'),
        (dict(shots=[0]), 'at least 1'),
        (dict(group='('), 'not a regular expression'),
        (dict(group='p1'), 'is not found in'),
        (dict(group='clip'), 'too few groups'),
        (dict(classes=['run'], base_to_novel=True), 'at least two classes'),
    ],
)
def test_mistakes_write_nothing(root, options, message):
    with pytest.raises(InputError, match=message):
        split(root, **options)
    assert not (root / 'splits').exists()


def test_copies_and_parts_of_one_recording_stay_on_one_side(tmp_path):
    write_class_folders(tmp_path, ['run'], 18)
    for number in range(6):
        shutil.copy(tmp_path / f'run/{number}.mp4', tmp_path / f'run/c{number}.mp4')
        for part in (6, 12):
            (tmp_path / f'run/{part + number}.mp4').rename(
                tmp_path / f'run/film{number}_{part}.mp4'
            )
    for seed in range(3):
        split(tmp_path, val=0.3, test=0.3, seed=seed, overwrite=True)
        side = {Path(file).stem: name for name in SIDES for file in read(tmp_path, name)}
        assert set(side.values()) == set(SIDES)
        assert all(side[f'{n}'] == side[f'c{n}'] for n in range(6))
        assert all(side[f'film{n}_6'] == side[f'film{n}_12'] for n in range(6))
