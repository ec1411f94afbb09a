"""Our parts in other people's configs, under a plain Runner."""

import shutil
from copy import deepcopy

import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmengine.config import Config
from mmengine.runner import Runner

from mmovar import Predictor, config_path
from mmovar.config.loading import load_config
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.training.testing import run_test
from mmovar.training.training import train
from tests.runs import ROOT, weights
from tests.tiny import ARCHITECTURE, CLIP, FRAMES, small_checkpoint, small_config, small_sizes

SMALL_CLIP = dict(CLIP, architecture=dict(ARCHITECTURE, _delete_=True))
SMALL_SIMVA = dict(clip=SMALL_CLIP, neck=dict(channels=8, heads=2, sampler=dict(budget=2)))


def stock_recognizer(**backbone):
    model = dict(backbone=dict(backbone, clip=SMALL_CLIP), cls_head=dict(in_channels=8))
    return 'clip_in_stock_recognizer', model, 16


CASES = [
    stock_recognizer(),
    stock_recognizer(type='mmovar.CLIPBackbone'),
    stock_recognizer(type='mmovar.STAdapterBackbone', hidden=4),
    stock_recognizer(type='mmovar.AIMBackbone', num_frames=FRAMES),
    ('stock_data', SMALL_SIMVA, 16),
    ('timm_backbone', dict(SMALL_SIMVA, backbone=dict(model=dict(pretrained=False))), 64),
    ('mmaction_backbone', SMALL_SIMVA, 64),
    ('mmpretrain_backbone', SMALL_SIMVA, 64),
    (
        'mmpretrain_backbone',
        dict(clip=SMALL_CLIP, neck=None, head=dict(type='mmovar.CosineHead', _delete_=True)),
        32,
    ),
    ('transforms_in_stock_pipeline', {}, 32),
]


def shrink(pipeline, size):
    sizes = dict(clip_len=FRAMES, num_frames=FRAMES, size=size, crop_size=size, scale=(-1, size))
    for step in pipeline:
        step.update({key: sizes[key] for key in step if key in sizes})
        if 'classes' in step:
            step.update(classes=['jump', 'run', 'sit'], prompts='photo')


def test_each_interop_config_has_a_case():
    assert {path.stem for path in (CONFIG_ROOT / 'interop').glob('*.py')} == {c[0] for c in CASES}


@pytest.mark.parametrize(('name', 'model', 'size'), CASES)
def test_a_plain_runner_trains_and_tests(name, model, size, demo_data, tmp_path, monkeypatch):
    monkeypatch.setattr(Config, 'pretty_text', '')  # Formatting it takes longer than the run.
    config = Config.fromfile(config_path(f'interop/{name}.py'))
    (tmp_path / 'list.txt').write_text('jump/0.mp4 0\nrun/0.mp4 1\nsit/0.mp4 2\n')
    data = dict(ann_file=f'{tmp_path}/list.txt', data_prefix=dict(video=f'{demo_data}/shapes/base'))
    loader = dict(num_workers=0, dataset=data)
    config.merge_from_dict(
        dict(model=deepcopy(model), train_dataloader=loader, test_dataloader=loader)
    )
    config.merge_from_dict(dict(work_dir=str(tmp_path), train_cfg=dict(max_epochs=1)))
    config.log_level = 'WARNING'
    # Runners of one name that start within a second would share a visualizer, and its folder.
    config.experiment_name = tmp_path.name
    for each in (config.train_dataloader, config.test_dataloader):
        shrink(each.dataset.pipeline, size)
    shrink(config.test_pipeline, size)

    runner = Runner.from_cfg(config)
    runner.train()
    assert all(
        w in runner.optim_wrapper.optimizer.state
        for w in runner.model.parameters()
        if w.requires_grad
    )
    figures = runner.test()
    assert figures.keys() == {'acc/top1', 'acc/top5', 'acc/mean1'}

    restored = init_recognizer(config, f'{tmp_path}/epoch_1.pth', device='cpu')
    videos = sorted(demo_data.glob('shapes/base/*/0.mp4'))
    hits = [inference_recognizer(restored, str(v)).pred_label == n for n, v in enumerate(videos)]
    assert torch.cat(hits).float().mean() == pytest.approx(figures['acc/top1'])
    prompts = torch.load(tmp_path / 'epoch_1.pth')['mmovar']['prompts']
    assert prompts == ('photo' if 'clip' in config.model else None)
    shutil.rmtree(tmp_path)


def test_init_weights_leaves_pretrained_towers_alone():
    name = 'interop/timm_backbone'
    options = {'model.clip': deepcopy(SMALL_CLIP), 'model.backbone.model.pretrained': False}
    model = init_recognizer(load_config(name, options), device='cpu')
    before = {key: weight.clone() for key, weight in model.state_dict().items()}
    model.init_weights()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ('name', 'classes'), [('simva/ucf101_b2n', 101), ('mlkd_clip/hmdb51_b2n', 51), ('clip/zs', 400)]
)
def test_mmactions_inference_functions_work_on_our_configs(name, classes, demo_data, tmp_path):
    checkpoint = small_checkpoint(name, tmp_path / 'model.pth')
    model = init_recognizer(small_config(name), str(checkpoint), device='cpu')
    torch.testing.assert_close(model.state_dict(), weights(checkpoint))
    result = inference_recognizer(model, str(demo_data / 'shapes/base/run/0.mp4'))
    assert result.pred_score.shape == (classes,)
    assert result.pred_score.sum() == pytest.approx(1)


def test_the_example_adds_a_method_from_outside(demo_data, tmp_path, monkeypatch):
    files = sorted((ROOT / 'examples').glob('key_frames*.py'))
    assert sum(len(file.read_text().splitlines()) for file in files) < 50
    monkeypatch.syspath_prepend(ROOT / 'examples')
    options = small_sizes(files[1]) | dict(data_root=str(demo_data), work_dir=str(tmp_path))
    train(load_config(files[1], options))
    assert weights(tmp_path / 'epoch_1.pth')['head.sharpness'] != 5
    assert 'shapes/hm' in run_test(load_config(files[1], options), [tmp_path])
    predictor = Predictor(tmp_path / 'epoch_1.pth', device='cpu')
    ranking = predictor.predict(demo_data / 'shapes/base/run/0.mp4', ['run', 'sit']).ranking
    assert sum(dict(ranking).values()) == pytest.approx(1)
