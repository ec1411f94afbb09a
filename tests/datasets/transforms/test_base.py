import numpy as np
import pytest
import torch
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from mmovar.datasets import transforms
from mmovar.errors import InputError
from mmovar.video import write_video

PICTURE = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
LOAD = dict(type='mmovar.LoadClip', num_frames=4, short_side=48)
AUGMENT = [
    dict(type='mmovar.RandAugment', magnitude=21, each_frame=False),
    dict(type='mmovar.RandomResizedCrop', size=44),
    dict(type='mmovar.MultiScaleCrop', size=40),
    dict(type='mmovar.RandomCrop', size=32),
    dict(type='mmovar.Flip'),
    dict(type='mmovar.ColorJitter'),
    dict(type='mmovar.Grayscale'),
]
DECORD = [
    dict(type='DecordInit'),
    dict(type='UniformSample', clip_len=4),
    dict(type='DecordDecode'),
]


def run(steps, **results):
    packing = [dict(type='FormatShape', input_format='NCTHW'), dict(type='PackActionInputs')]
    with DefaultScope.overwrite_default_scope('mmaction'):
        return Compose([*steps, *packing])(results)['inputs']


def still(seed):
    return run([LOAD, *AUGMENT], frames=np.stack([PICTURE] * 9), seed=seed)


def test_every_choice_holds_for_the_whole_clip():
    for seed in range(8):
        clip = still(seed)
        assert (clip == clip[:, :, :1]).all()


def test_a_seed_decides_everything_and_leaves_the_global_state_alone():
    np.random.seed(0)
    first = still(5)
    assert np.random.random() == np.random.RandomState(0).random()
    assert torch.equal(first, still(5))
    assert not torch.equal(first, still(6))


def test_without_a_seed_the_global_state_decides():
    np.random.seed(0)
    first, second = still(None), still(None)
    np.random.seed(0)
    assert torch.equal(first, still(None))
    assert not torch.equal(first, second)


def test_transforms_draw_independently_even_of_their_own_kind():
    flip, grey, choices = transforms.Flip(), transforms.Grayscale(0.5), []
    for seed in range(400):
        results = dict(imgs=[PICTURE], seed=seed)
        first, second = flip(results)['flip'], flip(results)['flip']
        choices.append([first, second, not np.ptp(grey(results)['imgs'][0], axis=2).any()])
    assert np.corrcoef(np.transpose(choices)) == pytest.approx(np.eye(3), abs=0.15)


@pytest.mark.parametrize('name', ['Flip', 'ColorJitter', 'Grayscale'])
def test_a_probability_is_the_share_of_clips_changed(name):
    transform = getattr(transforms, name)(probability=0.25)
    pictures = [transform(dict(imgs=[PICTURE], seed=seed))['imgs'][0] for seed in range(400)]
    assert np.mean([(p != PICTURE).any() for p in pictures]) == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(
    ('steps', 'shape'),
    [
        ([*DECORD, *AUGMENT], (1, 3, 4, 32, 32)),
        ([LOAD, *AUGMENT, dict(type='Flip', flip_ratio=1)], (1, 3, 4, 32, 32)),
        ([LOAD, dict(type='CenterCrop', crop_size=44), *AUGMENT], (1, 3, 4, 32, 32)),
        ([LOAD | dict(num_clips=2), dict(type='ThreeCrop', crop_size=48)], (6, 3, 4, 48, 48)),
    ],
)
def test_they_mix_with_stock_transforms(tmp_path, steps, shape):
    write_video(tmp_path / 'clip.mp4', [PICTURE] * 9, 30)
    clip = run(steps, filename=str(tmp_path / 'clip.mp4'), start_index=0, modality='RGB')
    assert (clip.shape, clip.dtype) == (shape, torch.uint8)


@pytest.mark.parametrize(
    ('name', 'settings'),
    [
        ('LoadClip', dict(num_frames=0)),
        ('LoadClip', dict(stride=0)),
        ('LoadClip', dict(short_side=(256, 224))),
        ('LoadClip', dict(short_side=(224, 256), test_mode=True)),
        ('MultiScaleCrop', dict(scales=(1.5,))),
        ('RandomCrop', dict(size=(224, 224))),
        ('Flip', dict(probability=50)),
        ('ColorJitter', dict(hue=0.6)),
    ],
)
def test_bad_settings_are_named(name, settings):
    with pytest.raises(InputError, match=f'{name}: {next(iter(settings))} is'):
        getattr(transforms, name)(**settings)
