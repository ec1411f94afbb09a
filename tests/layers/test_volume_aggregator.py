import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.reference import ReferenceAggregator, build_mixer
from mmovar.errors import InputError
from mmovar.layers import FeatureAggregator, VolumeAggregator, count_multiply_adds
from tests.layers.small_models import SMALL, VARIANTS, build, inputs, results
from tests.ops import agreement
from tests.ops.agreement import assert_agree, draw, require


def test_defaults_are_the_papers_model():
    assert sum(p.numel() for p in VolumeAggregator().parameters()) == 308_565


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
def test_agrees_with_timm_and_transformers(grid, window, channels, heads):
    sizes = dict(embed_dim=6, channels=channels, window=window, heads=heads)
    model = build(**sizes)
    reference = ReferenceAggregator(grid, **sizes)
    reference.load_state_dict(reference.adapt(model.state_dict()))
    tensors = inputs(clips=1, classes=2, grid=grid)
    expected = results(reference, *tensors)
    for model.chunk_size in (None, 0):
        assert_agree(reference.adapt(results(model, *tensors)), expected)


@settings(max_examples=15)
@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 12), st.booleans())
@example(3, 3, 2, True)
@example(3, 3, 7, True)
def test_chunks_change_nothing(clips, classes, chunk_size, recompute):
    tensors = inputs(clips, classes)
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


def test_mismatched_inputs_are_named():
    similarity, patches = inputs()
    with pytest.raises(InputError, match='Set embed_dim'):
        build()(similarity, patches[..., 1:])
    for wrong in (similarity[:1], similarity[:, :0], similarity[0]):
        with pytest.raises(InputError, match="doesn't fit"):
            build()(wrong, patches)


@pytest.mark.parametrize('variant', VARIANTS[1:], ids=str)
def test_variants_agree_with_their_plain_path(variant):
    for kind, tensors in ((VolumeAggregator, inputs()), (FeatureAggregator, inputs()[1:])):
        assert_agree(
            results(build(kind, **variant, chunk_size=1), *tensors),
            results(build(kind, **variant, chunk_size=0), *tensors),
        )


def test_videomamba_is_two_of_transformers_mixers_on_the_flat_clip():
    block = build(temporal='videomamba', spatial=False).layers[0].temporal
    weights = block.mixer.state_dict()
    forwards, backwards = build_mixer('transformers', 16), build_mixer('transformers', 16)
    forwards.load_state_dict({name: weights[name] for name in forwards.state_dict()})
    backwards.load_state_dict(
        {name: weights.get(f'reverse.{name}', weights[name]) for name in forwards.state_dict()}
    )
    (z,) = draw((2, 3, 2, 2, 16))
    tokens = block.norm(z).flatten(1, 3)
    mixed = forwards(tokens) + backwards(tokens.flip(1)).flip(1)
    torch.testing.assert_close(block(z, 'torch'), z + mixed.view_as(z))


@pytest.mark.parametrize('temporal', [None, 'mamba', 'transformer', 'videomamba'])
def test_only_a_temporal_block_sees_order(temporal):
    model = build(temporal=temporal, motion=False)
    similarity, patches = inputs()
    change = model(similarity, patches) - model(similarity.flip(2), patches).flip(2)
    assert (change.abs().max() > 1e-3) == (temporal is not None)


def test_motion_gains_are_the_references():
    model, (_, patches) = build(), inputs()
    reference = ReferenceAggregator((4, 4), **SMALL)
    reference.load_state_dict(model.state_dict())
    gains = model.motion_gains(patches)
    torch.testing.assert_close(gains, torch.stack([x.gains(patches) for x in reference.layers]))
    assert (gains[:, :, -1] == 1).all()
    assert torch.equal(build(motion=False).motion_gains(patches), torch.ones_like(gains))


def test_no_weight_decay_names_the_owners_parameters():
    named = [
        name
        for module in build(depth=1, temporal='videomamba').modules()
        for name in getattr(module, 'no_weight_decay', set)()
        if name in dict(module.named_parameters(recurse=False))
    ]
    assert sorted(named) == sorted(['A_log', 'D', 'relative_position_bias_table'] * 2)


@pytest.mark.parametrize('backend', ['c', 'torch'])
def test_threaded_runs_are_equal_bit_for_bit(backend, request):
    require(backend)
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    first, second = (results(build(backend=backend, depth=1), *inputs()) for _ in range(2))
    assert_agree(first, second, tolerance=0)


def test_recomputing_keeps_little_more_than_the_cosines_for_each_class():
    def kept(classes):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), id):
            build(chunk_size=2, motion=False)(*inputs(clips=1, classes=classes))
        return sum(sizes)

    assert kept(8) - kept(4) <= inputs(clips=1, classes=4)[0].numel()


def test_accumulates_under_ddp(tmp_path, request):
    store = torch.distributed.FileStore(str(tmp_path / 'store'), 1)
    torch.distributed.init_process_group('gloo', store=store, rank=0, world_size=1)
    request.addfinalizer(torch.distributed.destroy_process_group)
    model, whole, (similarity, patches) = build(chunk_size=1), build(chunk_size=0), inputs()
    wrapped = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(2):
        with wrapped.no_sync():
            wrapped(similarity[:1], patches[:1]).sum().backward()
        wrapped(similarity[1:], patches[1:]).sum().backward()
        whole(similarity, patches).sum().backward()
    assert_agree(*({name: p.grad for name, p in m.named_parameters()} for m in (model, whole)))


def test_compiles_to_one_graph():
    model, tensors = build(depth=1), inputs(clips=1, frames=2)
    compiled = torch.compile(model, fullgraph=True, backend='aot_eager')
    assert_agree(results(model, *tensors, run=compiled), results(model, *tensors))


def test_no_value_is_read_on_the_host():
    """Tensors on the meta device have no values, so any synchronisation would raise."""
    model = build(chunk_size=2).to('meta')
    similarity, patches = (tensor.to('meta') for tensor in inputs(clips=1, frames=2, grid=(3, 4)))
    assert results(model, similarity, patches)['input 0'].shape == similarity.shape


def test_a_gpu_agrees_with_the_cpu_without_synchronising(request):
    require('torch', 'cuda')
    model, tensors = build().cuda(), [tensor.cuda() for tensor in inputs(grid=(5, 4))]
    assert_agree(results(model, *tensors), results(build(), *inputs(grid=(5, 4))), tolerance=1e-2)
    request.addfinalizer(lambda: torch.cuda.set_sync_debug_mode('default'))
    torch.cuda.set_sync_debug_mode('error')
    model(*tensors).sum().backward()


class Products(TorchDispatchMode):
    """Counts elementwise products, which the flop counter leaves out."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        out = function(*args, **kwargs or {})
        if function.overloadpacket in (torch.ops.aten.mul, torch.ops.aten.addcmul):
            self.count += out.numel()
        return out


@pytest.mark.parametrize('grid', [(4, 4), (5, 2)])
@pytest.mark.parametrize('variant', VARIANTS, ids=str)
def test_multiply_adds_are_the_flop_counters_and_the_scans(variant, grid):
    model = build(**variant, window=3, chunk_size=0)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*inputs(clips=1, classes=2, frames=3, grid=grid))
    tensors = agreement.scan_inputs((2, 3, grid[0] * grid[1]), channels=32)
    with Products() as scan:
        agreement.scan_with('torch')(*tensors)
    scans = sum(name.endswith('A_log') for name, _ in model.named_parameters())
    expected = counter.get_total_flops() // 2 + scans * scan.count
    assert count_multiply_adds(model, 2, 3, grid) == expected


def test_recomputing_on_a_cpu_leaves_no_graph_of_the_layers():
    """Nodes kept for each chunk's operations would fragment the heap."""

    def nodes(depth):
        scores = build(depth=depth, motion=False, chunk_size=1)(*inputs())
        seen, waiting = set(), [scores.grad_fn]
        while waiting:
            seen.add(node := waiting.pop())
            waiting += [child for child, _ in node.next_functions if child and child not in seen]
        return sum(not hasattr(node, 'variable') for node in seen)

    assert nodes(depth=2) == nodes(depth=0)


def test_recomputing_trains_some_weights_behind_frozen_inputs_inside_autocast():
    def gradients(recompute):
        model = build(chunk_size=2, recompute=recompute)
        model.embed.requires_grad_(False)
        with torch.autocast('cpu'):
            model(*inputs()).sum().backward()
        return {name: p.grad for name, p in model.named_parameters() if p.requires_grad}

    assert_agree(gradients(True), gradients(False), tolerance=0.03)
