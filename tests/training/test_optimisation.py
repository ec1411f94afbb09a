import math

import pytest
import torch
from mmengine.optim import OptimWrapper, build_optim_wrapper

from mmovar.errors import TrainingError
from mmovar.training.engine import MixedPrecisionWrapper, WarmupCosineLR
from tests.tiny import random_batch, small_config, small_model


def test_groups_follow_where_a_weight_came_from():
    name = 'st_adapter/hmdb51_b2n'
    neck = dict(type='mmovar.SimilarityVolumeNeck', channels=8, heads=2)
    model = small_model(
        name, model__backbone__frozen=False, model__neck=neck, model__head__type='mmovar.VolumeHead'
    )
    optimizer = build_optim_wrapper(model, small_config(name).optim_wrapper).optimizer
    settings = {
        weight: (group['lr'], group['weight_decay'])
        for group in optimizer.param_groups
        for weight in group['params']
    }
    by_name = {name: settings.get(weight) for name, weight in model.named_parameters()}
    assert by_name['backbone.tower.proj'] == (3.33e-6, 0.01)
    assert by_name['backbone.tower.ln_post.weight'] == (3.33e-6, 0)
    assert by_name['backbone.mlp_adapters.0.branch.up.weight'] == (1e-4, 0.01)
    assert by_name['neck.aggregator.embed.bias'] == (1e-4, 0)
    assert {value for name, value in by_name.items() if name.endswith('A_log')} == {(1e-4, 0)}
    assert {value for name, value in by_name.items() if 'text_encoder' in name} == {None}


@pytest.mark.parametrize('accumulation', [1, 3])
def test_each_steps_rate_is_the_same_with_any_accumulation(accumulation):
    weights = [torch.nn.Parameter(torch.zeros(())) for _ in range(2)]
    groups = [dict(params=[weight], lr=lr) for weight, lr in zip(weights, (1, 10), strict=True)]
    wrapper = OptimWrapper(torch.optim.SGD(groups, lr=1), accumulation)
    schedule = WarmupCosineLR(wrapper, end=3, epoch_length=4 * accumulation, warmup_epochs=1)
    expected = [0.01 + 0.99 * step / 4 for step in range(4)]
    expected += [0.01 + 0.99 * math.cos(math.pi * step / 16) ** 2 for step in range(8)]
    for step in range(12):
        for _ in range(accumulation):
            wrapper.update_params(-sum(weights))
            schedule.step()
        moved = sum(expected[: step + 1])
        assert [weight.item() for weight in weights] == pytest.approx([moved, 10 * moved], 1e-5)


CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')


@pytest.mark.parametrize(
    ('device', 'on_cpu', 'dtype'),
    [
        ('cpu', False, torch.float32),
        ('cpu', True, torch.bfloat16),
        pytest.param('cuda', False, torch.float16, marks=CUDA),
    ],
)
def test_mixed_precision_is_for_gpus_unless_asked_for(device, on_cpu, dtype):
    model, seen = small_model('simva/demo').to(device), []
    model.backbone.tower.conv1.register_forward_hook(lambda *call: seen.append(call[-1].dtype))
    config = small_config('simva/demo', optim_wrapper__on_cpu=on_cpu)
    logged = model.train_step(random_batch(), build_optim_wrapper(model, config.optim_wrapper))
    assert seen == [dtype]
    assert logged['loss'].isfinite()


def test_loss_scaling_changes_no_step_and_stops_a_run_that_only_overflows():
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer = torch.optim.SGD([weight], lr=1)
    wrapper = MixedPrecisionWrapper(optimizer=optimizer, clip_grad=dict(max_norm=10))
    wrapper.loss_scaler = torch.amp.GradScaler('cpu')
    wrapper.update_params(3 * weight)
    assert weight == -3
    weight.register_hook(lambda gradient: gradient * torch.inf)
    with pytest.raises(TrainingError, match='every step is being skipped'):
        for _ in range(30):
            wrapper.update_params(3 * weight)
    assert weight == -3


def test_apples_gpu_trains_in_float32():
    class OnMps(torch.nn.Parameter):
        device = torch.device('mps')

    wrapper = MixedPrecisionWrapper(optimizer=torch.optim.SGD([OnMps(torch.zeros(1))], lr=1))
    with wrapper.optim_context(torch.nn.Identity()):
        assert not torch.is_autocast_enabled('mps')
    assert wrapper.device == 'mps' and not wrapper.loss_scaler.is_enabled()
