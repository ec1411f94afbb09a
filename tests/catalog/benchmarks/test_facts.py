import csv
from hashlib import sha256

import pytest

from mmovar.catalog import BENCHMARKS, get_benchmark, read_video_list
from mmovar.catalog.lists.label_file import read_label_file
from mmovar.errors import InputError


def published_names(real_data, stem):
    with (real_data / 'lists/labels' / f'{stem}.csv').open() as file:
        return tuple(row['name'] for row in csv.DictReader(file))


def named_videos(real_data, benchmark, list_name, as_published=None):
    facts = get_benchmark(benchmark)
    names = facts.vocabulary(list_name, as_published=as_published).names
    listed = read_video_list(real_data / 'lists' / facts.lists[list_name].path, names, 0)
    return {file: names[label] for file, label in zip(listed.files, listed.labels, strict=True)}


@pytest.mark.parametrize('name', ['Kinetics-400', 'kinetics_400', 'K400'])
def test_spellings(name):
    assert get_benchmark(name).name == 'k400'


@pytest.mark.parametrize(
    ('name', 'sizes'),
    [('hmdb51', (26, 25)), ('ucf101', (51, 50)), ('ssv2', (87, 87)), ('k400', (200, 200))],
)
def test_base_and_novel_partition_the_classes(name, sizes):
    facts = get_benchmark(name)
    base, novel = facts.class_names('base'), facts.class_names('novel')
    assert (len(base), len(novel)) == sizes
    assert sorted(base + novel) == sorted(facts.classes)


def test_as_published_names():
    hmdb, ucf = get_benchmark('HMDB-51'), get_benchmark('UCF-101')
    assert hmdb.vocabulary().names[20:22] == ('kick', 'kick ball')
    assert hmdb.vocabulary(as_published='froster').names[20:22] == ('kick ball', 'kick')
    assert ucf.vocabulary(as_published='vifi_clip').prompts[0] == ('ApplyEyeMakeup',)
    assert ucf.vocabulary(as_published='froster').prompts[0] == ('Apply Eye Makeup',)
    with pytest.raises(InputError, match='as_published'):
        ucf.vocabulary(as_published='vifi')


def test_description_indices_count_through_all_classes():
    ssv2 = get_benchmark('ssv2')
    prompts = dict(templates='{description}', descriptions=dict(enumerate(ssv2.classes)))
    novel = ssv2.vocabulary('novel', prompts)
    assert novel.prompts == tuple(zip(novel.names))
    with pytest.raises(InputError, match='Describe all 174'):
        ssv2.vocabulary('novel', dict(descriptions=dict(enumerate(novel.names))))


@pytest.mark.parametrize(
    ('name', 'request_'),
    [
        ('k600', ('base',)),
        ('ssv2', ('split2',)),
        ('hmdb51', ('train',)),
        ('hmdb51', ('few_shot', 3)),
        ('hmdb51', ('few_shot', 2, 2)),
        ('hmdb51', ('base_train', 4)),
        ('hmdb51', ('base_train', 16, 0)),
    ],
)
def test_lists_that_do_not_exist(name, request_):
    with pytest.raises(InputError):
        get_benchmark(name).list_name(*request_)


@pytest.mark.parametrize('name', BENCHMARKS)
def test_checksums_are_those_of_the_real_lists(real_data, name):
    for standard in get_benchmark(name).lists.values():
        content = (real_data / 'lists' / standard.path).read_bytes()
        assert sha256(content).hexdigest() == standard.sha256


def test_every_real_label_file_reads_as_csv_does(real_data):
    paths = list((real_data / 'lists/labels').glob('*.csv'))
    assert len(paths) > 15
    for path in paths:
        assert read_label_file(path).names == published_names(real_data, path.stem)


@pytest.mark.parametrize(
    ('name', 'list_name', 'stem'),
    [
        ('hmdb51', 'split1', 'hmdb_51_labels_wrong'),
        ('hmdb51', 'base', 'hmdb_51_base_labels'),
        ('hmdb51', 'novel', 'hmdb_51_novel_labels'),
        ('ucf101', 'split1', 'ucf_101_labels_vifi'),
        ('ucf101', 'novel', 'ucf_101_novel_labels'),
        ('ssv2', 'test', 'ssv2_labels'),
        ('k400', 'test', 'kinetics_400_labels'),
        *(('k600', f'split{n}', f'ZS_split{n}_K600') for n in (1, 2, 3)),
    ],
)
def test_as_published_prompts_are_the_shared_names(real_data, name, list_name, stem):
    prompts = get_benchmark(name).vocabulary(list_name, as_published='vifi_clip').prompts
    # CLIP's tokenizer ignores letter case.
    assert [p.lower() for (p,) in prompts] == [n.lower() for n in published_names(real_data, stem)]


def test_hmdb_names_agree_with_its_makers(real_data):
    official = read_video_list(real_data / 'official/hmdb51', 'hmdb51', testing=True)
    truth = {f: official.classes[n] for f, n in zip(official.files, official.labels, strict=True)}
    assert len(truth) == 1530
    assert named_videos(real_data, 'hmdb51', 'split1') == truth
    swapped = named_videos(real_data, 'hmdb51', 'split1', 'vifi_clip')
    assert sum(swapped[file] != name for file, name in truth.items()) == 120


def test_ucf_official_lists(real_data):
    train = read_video_list(real_data / 'official/ucf101/trainlist01.txt', 'ucf101')
    test = read_video_list(real_data / 'official/ucf101/testlist01.txt', 'ucf101')
    assert (len(train.files), len(test.files)) == (9537, 3783)
    for listed in (train, test):
        assert [listed.classes[n] for n in listed.labels] == [f.split('/')[0] for f in listed.files]
    by_name = dict(reversed(file.split('/')) for file in test.files)
    assert named_videos(real_data, 'ucf101', 'split1') == by_name


@pytest.mark.parametrize('name', ['hmdb51', 'ucf101', 'ssv2', 'k400'])
def test_base_and_novel_numbering_gives_the_full_lists_names(real_data, name):
    base, novel = (named_videos(real_data, name, part) for part in ('base', 'novel'))
    assert base | novel == named_videos(real_data, name, get_benchmark(name).list_name('test'))


@pytest.mark.parametrize('name', ['hmdb51', 'ucf101'])
def test_few_shot_is_tested_only_where_it_does_not_leak(real_data, name):
    facts, trained = get_benchmark(name), named_videos(real_data, name, 'few_shot_16').keys()
    (tested,) = facts.protocol_subsets('few_shot')
    assert trained.isdisjoint(named_videos(real_data, name, facts.list_name(tested)))
    assert trained & named_videos(real_data, name, 'split2').keys()


def test_k600_lists_keep_their_last_line(real_data):
    sizes = [len(named_videos(real_data, 'k600', f'split{n}')) for n in (1, 2, 3)]
    assert sizes == [14_084, 13_978, 14_136]
