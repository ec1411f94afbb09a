"""Machines whose GPUs can't be used, made from stand-ins for the bus, the driver and PyTorch."""

import os
import re
from functools import partial
from types import SimpleNamespace

import open_clip
import pytest
import torch
from mmengine.config import Config
from torch.utils.flop_counter import FlopCounterMode

from mmovar.errors import InputError
from mmovar.ops.gpu import availability as gpus
from mmovar.training.engine import cpu_warning, devices
from mmovar.training.engine.cpu_warning import CpuWarningHook, encoder_multiply_adds
from mmovar.training.engine.devices import prepare_devices
from tests.machines import pretend
from tests.runs import train_demo


@pytest.fixture
def machine(monkeypatch, tmp_path):
    return partial(pretend, monkeypatch, tmp_path)


FAULTS = [
    (dict(built=None), 'built without CUDA'),
    (dict(driver=None), r'libcuda.*--gpus all'),
    (dict(driver=(12, 4)), r'up to 12\.4, and PyTorch was built for 13\.0'),
    (dict(visible='7'), r"CUDA_VISIBLE_DEVICES is '7'.*No CUDA GPUs"),
    (dict(cards=[(7, 0)]), r'no kernels for the Card \(sm_70\), only for sm_75'),
    (dict(cards=[(12, 0)], targets=['sm_80', 'sm_90']), r'sm_120'),
]


@pytest.mark.parametrize(('facts', 'cause'), FAULTS)
def test_several_ranks_are_refused_with_the_cause(machine, monkeypatch, facts, cause):
    machine(**facts)
    monkeypatch.setenv('WORLD_SIZE', '4')
    with pytest.raises(InputError, match=f"{cause}.*CUDA_VISIBLE_DEVICES=''"):
        prepare_devices(Config(dict(launcher='pytorch')))


@pytest.mark.parametrize('cards', [[(7, 5)], [(8, 9)], [(13, 0)], [(6, 1), (9, 0)]])
def test_a_card_with_kernels_or_ptx_is_no_problem(machine, cards):
    machine(cards=cards)
    assert gpus.gpu_problem() is None


@pytest.mark.parametrize(
    'facts', [dict(built=None, visible=''), dict(driver=None, visible='-1'), dict(vendor='0x8086')]
)
def test_ranks_that_asked_for_cpus_or_have_no_gpu_join_and_log_gloo(machine, monkeypatch, facts):
    machine(**facts)
    started = []
    monkeypatch.setenv('WORLD_SIZE', '4')
    monkeypatch.setattr(devices, 'is_distributed', lambda: False)
    monkeypatch.setattr(torch.distributed, 'init_process_group', started.append)
    monkeypatch.setattr(torch.distributed, 'get_backend', lambda: started[0])
    config = Config(dict(launcher='pytorch', env_cfg=dict(dist_cfg=dict(backend='nccl'))))
    prepare_devices(config)
    assert started == [config.env_cfg.dist_cfg.backend] == ['gloo']


def test_one_process_may_fall_back_to_the_cpu_but_slurm_may_not(machine):
    machine(driver=(12, 4))
    prepare_devices(Config())
    with pytest.raises(InputError, match=r'slurm needs GPUs.*up to 12\.4'):
        prepare_devices(Config(dict(launcher='slurm')))


def test_deterministic_mode_gives_cublas_its_workspace(monkeypatch):
    monkeypatch.setattr(os, 'environ', {})
    prepare_devices(Config(dict(randomness=dict(seed=0))))
    assert not os.environ
    prepare_devices(Config(dict(randomness=dict(deterministic=True))))
    assert os.environ == dict(CUBLAS_WORKSPACE_CONFIG=':4096:8')


@pytest.fixture(scope='module')
def vit_b16():
    with torch.device('meta'):
        return open_clip.CLIP(**open_clip.get_model_config('ViT-B-16')).visual


@pytest.mark.parametrize('training', [False, True])
def test_the_reckoning_is_a_little_below_pytorchs_count(vit_b16, training):
    views = torch.empty(2, 3, 4, 224, 224, device='meta')
    with FlopCounterMode(display=False) as counter:
        embeddings = vit_b16(views.transpose(1, 2).flatten(0, 1))
        if training:
            embeddings.sum().backward()
    counted = counter.get_total_flops() / 2
    assert 0.9 * counted < encoder_multiply_adds(vit_b16, views, training) < counted


def warnings_of(backbone, inputs):
    said, hook = [], CpuWarningHook()
    runner = SimpleNamespace(
        model=SimpleNamespace(backbone=backbone, parameters=lambda: [torch.ones(1)]),
        logger=SimpleNamespace(warning=said.append),
        **dict(rank=0, world_size=4, max_iters=100_100, iter=100),
    )
    for index in range(2):
        hook.before_train_iter(runner, index, dict(inputs=[inputs] * 2))
        said.append('a batch')
        hook.after_train_iter(runner, index)
    return said


def test_a_full_size_run_first_says_where_why_and_how_long(vit_b16, machine, monkeypatch):
    machine(driver=(12, 4))
    monkeypatch.setattr(cpu_warning, '_multiply_adds_a_second', lambda: 5e10)
    first, _, pace, _ = warnings_of(vit_b16, torch.empty(1, 3, 16, 224, 224))
    # 200,000 clips of 3 × 268 G multiply-adds.
    assert re.search(r'on 4 CPU ranks.*at least 37\.\d days.*driver supports CUDA up to', first)
    assert 'all 100,000 take' in pace


@pytest.mark.parametrize('shape', [(1, 3, 2, 32, 32), (16, 197, 768)])
def test_small_clips_and_stored_features_get_no_warning(vit_b16, shape):
    assert warnings_of(vit_b16, torch.empty(shape)) == ['a batch', 'a batch']


def test_a_loaders_workers_which_are_forked_never_touch_cuda(demo_data, tmp_path, monkeypatch):
    parent = os.getpid()

    def as_in_a_forked_child():
        raise RuntimeError('Cannot re-initialize CUDA in forked subprocess')

    monkeypatch.setattr(torch.cuda, 'is_available', lambda: os.getpid() != parent)
    monkeypatch.setattr(torch.cuda, '_lazy_init', as_in_a_forked_child)
    runner = train_demo(demo_data, tmp_path, train_dataloader__num_workers=1)
    assert runner.train_dataloader.num_workers == 1 and runner.iter == 6


@pytest.mark.parametrize(
    ('settings', 'flag'),
    [
        (dict(optim_wrapper=dict(on_cpu=True)), '--amp'),
        (dict(test_cfg=dict(fp16=True)), '--amp'),
        (dict(launcher='pytorch'), '--launcher'),
    ],
)
def test_apples_gpu_refuses_what_mmengine_cannot_do_there(settings, flag, monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    prepare_devices(Config(dict(optim_wrapper=dict(on_cpu=False), test_cfg=None)))
    with pytest.raises(InputError, match=f'Leave out {flag}'):
        prepare_devices(Config(settings))
