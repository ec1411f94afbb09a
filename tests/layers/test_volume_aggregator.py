import pytest
import torch

from benchmarks.reference import ReferenceAggregator
from mmovar.errors import InputError
from mmovar.layers import FeatureAggregator, VolumeAggregator

SMALL = dict(embed_dim=6, channels=16, window=2, heads=2)
VARIANTS = [
    dict(),
    dict(depth=0),
    dict(spatial=False),
    dict(motion=False),
    dict(temporal=None),
    dict(temporal='transformer'),
    dict(temporal='videomamba', spatial=False),
]


def build(kind=VolumeAggregator, **options):
    """A small model, moved away from its initial values so that every weight matters."""
    torch.manual_seed(0)
    model = kind(**{**SMALL, **options})
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model


def inputs(clips=2, classes=3, frames=3, grid=(4, 4)):
    generator = torch.Generator().manual_seed(1)
    return (
        torch.randn(clips, classes, frames, *grid, generator=generator),
        torch.randn(clips, frames, *grid, SMALL['embed_dim'], generator=generator),
    )


def results(model, *tensors, run=None):
    """The output, and the gradients of all inputs and weights."""
    leaves = {f'input {i}': tensor.clone().requires_grad_() for i, tensor in enumerate(tensors)}
    output = (run or model)(*leaves.values())
    leaves.update(model.named_parameters())
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(2)).to(output)
    gradients = torch.autograd.grad(output, list(leaves.values()), probe)
    return {'output': output.detach(), **dict(zip(leaves, gradients, strict=True))}


def assert_agree(actual, expected, tolerance=1e-4):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        error = (actual[name] - value).abs().max()
        assert error <= tolerance * value.abs().max().clamp(min=0.1), name


def test_defaults_are_the_papers_model():
    assert sum(p.numel() for p in VolumeAggregator().parameters()) == 308_565


@pytest.mark.parametrize('chunk_size', [None, 0])
@pytest.mark.parametrize(
    ('grid', 'window', 'channels', 'heads'),
    [
        ((14, 14), 7, 64, 4),
        ((7, 7), 7, 16, 4),
        ((16, 16), 7, 16, 2),
        ((5, 9), 7, 24, 4),
        ((9, 6), 4, 20, 1),
        ((4, 4), 2, 32, 4),
        ((4, 4), 4, 16, 4),
        ((2, 3), 7, 6, 2),
    ],
)
def test_agrees_with_timm_and_transformers(grid, window, channels, heads, chunk_size):
    sizes = dict(embed_dim=6, channels=channels, window=window, heads=heads)
    model = build(**sizes, chunk_size=chunk_size)
    reference = ReferenceAggregator(grid, **sizes)
    reference.load_state_dict(reference.adapt(model.state_dict()))
    tensors = inputs(clips=1, classes=2, grid=grid)
    assert_agree(reference.adapt(results(model, *tensors)), results(reference, *tensors))


@pytest.mark.parametrize('recompute', [False, True])
@pytest.mark.parametrize('chunk_size', [1, 2, 7])
def test_chunks_change_nothing(chunk_size, recompute):
    tensors = inputs(clips=3)
    assert_agree(
        results(build(chunk_size=chunk_size, recompute=recompute), *tensors),
        results(build(chunk_size=0), *tensors),
    )


@pytest.mark.parametrize('chunk_size', [None, 0])
@pytest.mark.parametrize('variant', VARIANTS, ids=str)
def test_no_parameter_is_unused_on_one_small_frame(variant, chunk_size):
    similarity, patches = inputs(frames=1, grid=(2, 1))
    volume = build(**variant, chunk_size=chunk_size)
    features = build(FeatureAggregator, **variant, chunk_size=chunk_size)
    assert volume(similarity, patches).shape == similarity.shape
    assert features(patches).shape == patches.shape
    (volume(similarity, patches).sum() + features(patches).sum()).backward()
    assert all(p.grad.isfinite().all() for p in [*volume.parameters(), *features.parameters()])


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
@pytest.mark.parametrize('temporal', ['mamba', 'transformer', 'videomamba'])
def test_autocast_stays_close(temporal, dtype):
    model = build(temporal=temporal, depth=1)
    mixed = results(model, *inputs(), run=torch.autocast('cpu', dtype)(model))
    assert_agree(mixed, results(model, *inputs()), tolerance=0.15)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(temporal='lstm'), "'lstm' is unknown"),
        (dict(channels=30), 'multiple of heads'),
        (dict(chunk_size=-1), 'chunk_size is -1'),
        (dict(window=0), 'window is 0'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        VolumeAggregator(**options)
