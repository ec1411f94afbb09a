"""The kernels that run whole blocks."""

import copy
from contextlib import suppress

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad

from mmovar.errors import InputError
from mmovar.layers import FeatureAggregator
from mmovar.ops import pick_backend
from mmovar.ops.cpu.library import Library
from tests.layers.small_models import VARIANTS, build, inputs, results
from tests.ops.agreement import assert_agree, require

WHOLE = {'embed_maps', 'swin_block', 'mamba_block', 'swin_block_backward', 'mamba_block_backward'}


@pytest.fixture(autouse=True, scope='module')
def compiler():
    require('c')
    pick_backend('cpu', 'c')  # Its check launches kernels too.


@pytest.fixture
def launched(monkeypatch):
    names, launch = set(), Library.launch

    def record(self, name, *fields):
        names.add(name)
        launch(self, name, *fields)

    monkeypatch.setattr(Library, 'launch', record)
    return names


def assert_agrees_with_plain_pytorch(model, *tensors):
    model.backend = 'c'
    plain = copy.deepcopy(model).double()
    plain.chunk_size = 0
    expected = results(plain, *(x.double() for x in tensors))
    assert_agree(results(model, *tensors), expected)
    with torch.no_grad():
        assert_agree({'scores': model(*tensors)}, {'scores': expected['output']}, tolerance=1e-5)


@pytest.mark.parametrize(
    ('channels', 'heads', 'frames', 'grid'),
    [(64, 4, 16, (14, 14)), (16, 2, 16, (14, 14)), (32, 4, 8, (16, 16)), (128, 4, 33, (7, 7))],
)
def test_the_configs_sizes_run_whole_and_agree(launched, channels, heads, frames, grid):
    model = build(channels=channels, heads=heads, window=7, depth=1)
    assert_agrees_with_plain_pytorch(model, *inputs(1, 1, frames, grid))
    assert launched == WHOLE


@given(
    grid=st.tuples(st.integers(1, 11), st.integers(1, 11)),
    window=st.integers(1, 8),
    heads=st.integers(1, 3),
    head_width=st.sampled_from([3, 4, 7, 8, 20]),
    frames=st.integers(1, 9),
    classes=st.integers(1, 3),
)
def test_any_size_agrees(grid, window, heads, head_width, frames, classes):
    model = build(channels=heads * head_width, heads=heads, window=window, depth=1)
    assert_agrees_with_plain_pytorch(model, *inputs(2, classes, frames, grid))


@pytest.mark.parametrize('variant', VARIANTS, ids=str)
def test_variants_agree(variant):
    assert_agrees_with_plain_pytorch(build(**variant), *inputs())
    assert_agrees_with_plain_pytorch(build(FeatureAggregator, **variant), inputs()[1])


def test_gelu_and_its_slope_hold_far_from_zero():
    model = build(depth=1, temporal=None)
    with torch.no_grad():
        model.layers[0].spatial[1].mlp.fc1.bias.copy_(torch.linspace(-12, 12, 64))
    assert_agrees_with_plain_pytorch(model, *inputs())


def test_saturated_softmax_steps_and_gates_agree():
    model = build(depth=1)
    with torch.no_grad():
        model.layers[0].spatial[1].attn.relative_position_bias_table.mul_(3000)
        model.layers[0].temporal.mixer.dt_proj.bias.copy_(torch.linspace(-200, 200, 32))
        model.layers[0].temporal.mixer.in_proj.weight[32:].mul_(200)
    assert_agrees_with_plain_pytorch(model, *inputs(grid=(5, 3)))


@torch.no_grad()
def test_threads_chunks_and_a_broken_neighbour_leave_a_volume_as_it_is(request):
    layer, threads = build(motion=False).layers[0], torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    z = torch.randn(1, 3, 5, 3, 5, 16)
    z[0, 1, 0, 0, 0, 0] = torch.nan
    alone = torch.cat([layer(volume, None, 'c') for volume in z.split(1, 1)], 1)
    torch.set_num_threads(3)
    torch.testing.assert_close(layer(z, None, 'c'), alone, rtol=0, atol=0, equal_nan=True)
    assert alone.isnan().flatten(2).any(2).tolist() == [[False, True, False]]


def test_changed_weights_take_effect_at_once():
    model, tensors = build(), inputs()
    first = copy.deepcopy(model.state_dict())
    assert_agrees_with_plain_pytorch(model, *tensors)
    for parameter in model.parameters():
        parameter.data.mul_(0.9)  # This leaves no trace in the tensor's version.
    assert_agrees_with_plain_pytorch(model, *tensors)
    model.load_state_dict(first)
    assert_agrees_with_plain_pytorch(model, *tensors)


def test_frozen_weights_pass_the_gradient_on():
    model = build(backend='c', recompute=False).requires_grad_(False)
    similarity, patches = inputs()
    (actual,) = torch.autograd.grad(model(similarity.requires_grad_(), patches).sum(), similarity)
    model.backend = 'torch'
    (expected,) = torch.autograd.grad(model(similarity, patches).sum(), similarity)
    assert_agree({'input': actual}, {'input': expected})


@torch.no_grad()
def test_other_precisions_and_back_ends_keep_their_path(launched):
    for dtype in (torch.bfloat16, torch.float64):
        assert build(backend='c').to(dtype)(*inputs()).dtype == dtype
    build(backend='torch')(*inputs())
    assert not launched & WHOLE


@torch.no_grad()
def test_the_compiler_sees_a_blocks_parts(launched):
    model, tensors = build(backend='c', depth=1), inputs(clips=1, frames=2)
    scores = torch.compile(model, fullgraph=True, backend='eager')(*tensors)
    assert not launched & WHOLE
    torch.testing.assert_close(scores, model(*tensors))


@pytest.mark.filterwarnings('ignore:.*torch.jit.script.*')
@torch.no_grad()
def test_a_tangent_is_refused_and_not_dropped():
    similarity, patches = inputs()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=r'jvp|forward AD'):
        build(backend='c')(forward_ad.make_dual(similarity, similarity), patches)


@pytest.mark.parametrize('register', ['register_forward_hook', 'register_forward_pre_hook'])
@pytest.mark.parametrize(
    'part', ['embed', 'layers.0.spatial.1', 'layers.0.spatial.0.mlp.fc2', 'layers.1.temporal.norm']
)
@torch.no_grad()
def test_hooks_fire(part, register):
    model, calls = build(backend='c'), []
    getattr(model.get_submodule(part), register)(lambda *_: calls.append(part))
    model(*inputs())
    assert calls


class Doubled(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


@torch.no_grad()
def test_a_part_that_is_replaced_runs_or_is_refused():
    original, tensors = build(backend='c'), inputs()
    names = [name for name, part in original.named_modules() if type(part) is torch.nn.Linear]
    for name in (name for name in names if not name.startswith('layers.1')):
        replaced, doubled = copy.deepcopy(original), copy.deepcopy(original)
        replaced.get_submodule(name).__class__ = Doubled
        for weight in doubled.get_submodule(name).parameters():
            weight *= 2
        with suppress(InputError):
            torch.testing.assert_close(replaced(*tensors), doubled(*tensors), atol=1e-4, rtol=1e-3)
