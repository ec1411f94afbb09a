import copy
import pickle

import pytest
import torch
from mmaction.datasets import VideoDataset
from mmaction.registry import DATASETS
from mmengine.registry import DefaultScope

from mmovar.datasets import BenchmarkDataset, EvaluationSuite, OpenVocabDataset
from mmovar.datasets.draw import Draw
from mmovar.datasets.transforms import AttachVocabulary
from mmovar.errors import InputError
from mmovar.research.preparation.prepare import prepare
from mmovar.video import VideoError, read_frames
from tests.stand_ins import lay_out_benchmark, link, stand_in_benchmark, tiny_video


def load(results):
    return dict(results, imgs=read_frames(results['filename'], [0]), seen=dict(results))


PIPELINE = [load, dict(type='PackActionInputs', meta_keys=['seen'])]


@pytest.fixture
def root(tmp_path):
    clip = tiny_video(tmp_path / '.clip.mp4')
    for file in ('walk/1.mp4', 'walk/deep/2.mp4', 'brush_hair/1.mp4', 'run/1.mp4'):
        link(clip, tmp_path / file)
    (tmp_path / 'splits').mkdir()
    return tmp_path


@pytest.fixture
def runner_scope():
    with DefaultScope.overwrite_default_scope('mmaction'):
        yield


def listing(root, text, name='list'):
    (root / 'splits' / f'{name}.txt').write_text(text)
    return dict(data_root=root, ann_file=root / 'splits' / f'{name}.txt')


def test_class_folders(root):
    dataset = DATASETS.build(dict(type='mmovar.OpenVocabDataset', data_root=str(root)))
    assert dataset.vocabulary.names == ('brush_hair', 'run', 'walk')
    assert (dataset.labels, dataset.checksum) == ((0, 1, 2, 2), None)
    picked = OpenVocabDataset(root, classes=['walk', 'Brush hair'])
    assert (picked.labels, picked.videos[-1]) == ((0, 0, 1), str(root / 'brush_hair/1.mp4'))


def test_a_draw_reaches_the_pipeline_and_the_sample(root):
    dataset = OpenVocabDataset(root, pipeline=PIPELINE)
    sample = dataset[Draw(1, seed=5, step_seed=6, loss_weight=0.5)]['data_samples']
    filename = str(root / 'run/1.mp4')
    assert sample.seen == dict(filename=filename, label=1, start_index=0, modality='RGB', seed=5)
    assert (sample.filename, sample.video_index, sample.gt_label.item()) == (filename, 1, 1)
    assert (sample.seed, sample.step_seed, sample.loss_weight) == (5, 6, 0.5)
    assert sample.to('cpu').vocabulary is dataset.vocabulary
    assert 'seed' not in dataset[1]['data_samples']


def test_metainfo_is_shared_and_the_data_set_pickles(root):
    dataset = OpenVocabDataset(**listing(root, 'walk/1.mp4 walk\nrun/1.mp4 run'))
    metainfo = copy.deepcopy(dataset.metainfo)
    (subset,) = metainfo['subsets']
    assert metainfo['videos'] is dataset.videos
    assert (list(subset.videos), subset.labels, subset.columns) == ([0, 1], (1, 0), (0, 1))
    assert list(pickle.loads(pickle.dumps(dataset)).videos) == list(dataset.videos)


def test_a_bad_video_raises_in_training_and_is_recorded_in_testing(root):
    source = listing(root, 'run/1.mp4 run\nwalk/gone.mp4 walk')
    with pytest.raises(VideoError) as raised:
        OpenVocabDataset(**source, pipeline=PIPELINE)[1]
    record = OpenVocabDataset(**source, pipeline=PIPELINE, test_mode=True)[1]
    sample = record['data_samples']
    assert (record['inputs'].numel(), record['inputs'].dtype) == (0, torch.uint8)
    assert (sample.error, sample.gt_label.item(), sample.video_index) == (raised.value.cause, 1, 1)


def test_mistakes_show_at_construction(root):
    for message, arguments in {
        'no such folder': dict(data_root=root / 'absent'),
        'no such video list': dict(data_root=root, ann_file=root / 'absent.txt'),
        'no class folders': dict(data_root=root / 'run'),
        "Did you mean 'walk'": dict(data_root=root, classes=['wakl']),
        'the same folder': dict(data_root=root, classes=['brush hair', 'BrushHair']),
        'lists no video': listing(root, '', 'empty'),
        'none of the 1 listed': listing(root, 'gone.mp4 a', 'gone'),
        'outside the vocabulary': dict(listing(root, 'run/1.mp4 7'), classes=['a', 'b']),
    }.items():
        with pytest.raises(InputError, match=message):
            OpenVocabDataset(**arguments)


def test_suite_holds_each_video_once(root, runner_scope):
    first = listing(root, 'walk/1.mp4 walk\nrun/1.mp4 run', 'first')
    second = listing(root, 'brush_hair/1.mp4 brush_hair\n./walk/1.mp4 walk', 'second')
    benchmarks = dict(
        demo=dict(first=first, second=dict(second, type='mmovar.OpenVocabDataset'), third=None),
        left_out=None,
        other=dict(first=dict(first, prompts='name')),
    )
    suite = EvaluationSuite(benchmarks, PIPELINE, prompts='photo')
    assert [
        (s.benchmark, s.name, s.videos, s.labels, s.columns) for s in suite.metainfo['subsets']
    ] == [
        ('demo', 'first', (0, 1), (1, 0), (0, 1)),
        ('demo', 'second', (2, 0), (0, 1), (2, 1)),
        ('other', 'first', (3, 4), (1, 0), (0, 1)),
    ]
    samples = [item['data_samples'] for item in suite]
    prompts = [sample.vocabulary.prompts[sample.gt_label][0] for sample in samples]
    photos = [f'a photo of a {name}.' for name in ('walk', 'run', 'brush hair')]
    assert prompts == [*photos, 'walk', 'run']


def test_suite_mistakes(root):
    plain = dict(data_root=root)
    for message, benchmarks in {
        'different prompts': dict(demo=dict(a=plain, b=dict(plain, prompts='photo'))),
        'is empty': dict(demo=None),
        'Give it a protocol': dict(hmdb51=plain),
        'no protocol': dict(hmdb51=dict(plain, protocol='zero')),
        'Run: mmovar prepare hmdb51 --root': dict(hmdb51=dict(plain, protocol='zero_shot')),
    }.items():
        with pytest.raises(InputError, match=message):
            EvaluationSuite(benchmarks)


@pytest.mark.parametrize(
    ('name', 'protocol', 'subsets', 'classes'),
    [
        ('k600', 'zero_shot', ['split1', 'split2', 'split3'], 217),
        ('ssv2', 'few_shot', ['test'], 174),
        ('hmdb51', 'base_to_novel', ['base', 'novel'], 51),
    ],
)
def test_protocols(tmp_path, name, protocol, subsets, classes):
    benchmark = dict(protocol=protocol, data_root=stand_in_benchmark(name, tmp_path))
    suite = EvaluationSuite({name: benchmark}, PIPELINE, prompts='froster')
    assert [subset.name for subset in suite.metainfo['subsets']] == subsets
    assert len(suite[0]['data_samples'].vocabulary.alternatives) == classes


def test_suite_passes_on_as_published(tmp_path, runner_scope):
    benchmark = dict(protocol='few_shot', data_root=stand_in_benchmark('ucf101', tmp_path))
    suite = EvaluationSuite(dict(ucf101=benchmark), PIPELINE, as_published='vifi_clip')
    assert suite[0]['data_samples'].vocabulary.prompts[0] == ('ApplyEyeMakeup',)


def test_missing_videos_leave_only_training_lists(tmp_path):
    lists = lay_out_benchmark('ucf101', tmp_path)
    for video in tmp_path.glob('UCF-101/Typing/*'):
        video.unlink()
    prepare('ucf101', tmp_path, lists)
    assert BenchmarkDataset('ucf101', tmp_path, 'base_train', draw=2).labels == (1,)
    tested = BenchmarkDataset('ucf101', tmp_path, 'base', pipeline=PIPELINE, test_mode=True)
    assert ['error' in item['data_samples'] for item in tested] == [True, False]


def test_attach_vocabulary_to_a_stock_data_set(root, runner_scope):
    attach = dict(type='mmovar.AttachVocabulary', classes=root / 'late.txt', prompts='photo')
    ann_file = str(listing(root, 'run/1.mp4 0')['ann_file'])
    dataset = VideoDataset(ann_file, [*PIPELINE, attach], dict(video=str(root)))
    (root / 'late.txt').write_text('run\n')
    assert dataset[0]['data_samples'].vocabulary.prompts == (('a photo of a run.',),)
    with pytest.raises(InputError, match='after PackActionInputs'):
        AttachVocabulary(['run'])({})
