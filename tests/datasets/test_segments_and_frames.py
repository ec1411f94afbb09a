"""Segments and folders of frames, all the way from a list to a result."""

import numpy as np
import pytest
import torch
from PIL import Image

from mmovar.datasets import OpenVocabDataset
from mmovar.errors import InputError
from mmovar.research.preparation.split import split
from mmovar.training.testing import run_test
from mmovar.training.training import train
from mmovar.video import read_frames, write_video
from tests.runs import demo_config

CLASSES = ('jump', 'run', 'sit')
FPS = 10
PIPELINE = [
    dict(type='mmovar.LoadClip', num_frames=4, short_side=None, test_mode=True),
    dict(type='FormatShape', input_format='NCTHW'),
    dict(type='PackActionInputs'),
]


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    """Three videos of three seconds, and each second again as a folder of its frames."""
    root, rows, counted = tmp_path_factory.mktemp('segments'), ['video,start,end,label'], []
    for video in range(3):
        blotches = np.random.default_rng(video).integers(256, size=(30, 3, 4, 3), dtype=np.uint8)
        write_video(root / f'{video}.mp4', blotches.repeat(8, 1).repeat(8, 2), FPS)
        frames = read_frames(root / f'{video}.mp4', range(30))
        for second, name in enumerate(CLASSES):
            (folder := root / f'frames/{name}/of_{video}').mkdir(parents=True)
            for number in range(FPS):
                Image.fromarray(frames[FPS * second + number]).save(folder / f'{number + 1}.png')
            rows.append(f'{video}.mp4,{second}.0,00:00:0{second + 1},{name}')
            counted.append(f'{name}/of_{video} {FPS} {second}')
    (root / 'segments.csv').write_text('\n'.join(rows))
    (root / 'frames.txt').write_text('\n'.join(counted))
    return root


def test_segments_equal_the_same_stretches_cut_out(root):
    segments = OpenVocabDataset(root, root / 'segments.csv', pipeline=PIPELINE)
    with pytest.warns(UserWarning, match='count of frames'):
        cut = OpenVocabDataset(root / 'frames', root / 'frames.txt', CLASSES, pipeline=PIPELINE)
    assert segments.labels == cut.labels == (0, 1, 2) * 3
    assert all(torch.equal(segments[n]['inputs'], cut[n]['inputs']) for n in range(9))
    assert not torch.equal(segments[0]['inputs'], segments[1]['inputs'])
    in_class_folders = OpenVocabDataset(root / 'frames')
    rows = [set(zip(it.videos, it.labels, strict=True)) for it in (in_class_folders, cut)]
    assert rows[0] == rows[1]


def config(root, folder, training, testing):
    config = demo_config(root, folder)
    config.train_dataloader.dataset.update(training)
    config.test_dataloader.dataset.benchmarks = dict(mine=dict(test=testing))
    return config


@pytest.mark.parametrize('kind', ['segments', 'frames'])
def test_split_train_and_test(root, tmp_path, kind):
    data, listed = (root, root / 'segments.csv') if kind == 'segments' else (root / 'frames', None)
    split(data, video_list=listed, out=tmp_path, val=0, test=1 / 3)
    sides = [dict(data_root=str(data), ann_file=f'{tmp_path}/{it}.txt') for it in ('train', 'test')]
    assert train(config(root, tmp_path / 'run', *sides)).iter > 0
    [checkpoint] = (tmp_path / 'run').glob('epoch_1.pth')
    figures = run_test(config(root, tmp_path / 'test', *sides), [checkpoint])
    assert figures['mine/test/listed'] == figures['mine/test/scored'] == 3


def test_segments_of_one_video_on_both_sides_are_refused(root, tmp_path):
    (tmp_path / 'train.txt').write_text('0.mp4 0 1 jump\n0.mp4 1 2 run\n1.mp4 0 1 jump')
    (tmp_path / 'test.txt').write_text('0.mp4 2 3 run\n2.mp4 0 1 jump')
    sides = [dict(data_root=str(root), ann_file=f'{tmp_path}/{it}.txt') for it in ('train', 'test')]
    with pytest.raises(InputError, match=r'1 videos are in both .*0\.mp4\. '):
        train(config(root, tmp_path / 'run', *sides))


def test_a_stock_decoder_is_refused(root):
    for source in ((root, root / 'segments.csv'), (root / 'frames',)):
        with pytest.raises(InputError, match='DecordInit opens only whole files'):
            OpenVocabDataset(*source, pipeline=[dict(type='DecordInit')])


def test_real_segments(real_data):
    falls = real_data / 'real/falls'
    with pytest.warns(UserWarning, match="1 row.* is 'reading' and 'sitting'"):
        dataset = OpenVocabDataset(falls, falls / 'segments.csv', pipeline=PIPELINE)
    assert (len(dataset), dataset.videos[4]) == (48, f'{falls}/S1_Fall_13.mp4#t=0.4,4')
    assert dataset[4]['inputs'].shape[:3] == (1, 3, 4)
