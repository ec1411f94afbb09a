import multiprocessing
import platform

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmovar.ops import check_backend
from mmovar.ops.attention import window_attention
from mmovar.ops.cpu import attention, embedding, library, mamba_block, rowwise, scan, swin_block
from mmovar.ops.rowwise import layer_norm, linear_gelu, rms_norm
from tests.ops.agreement import assert_agree, draw, require, results, scan_inputs, scan_with


@pytest.fixture(autouse=True, scope='module')
def compiler():
    require('c')


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def assert_c_agrees(function, tensors, *options):
    assert_agree(
        results(lambda *xs: function(*xs, *options, 'c'), *tensors),
        results(lambda *xs: function(*xs, *options, 'torch'), *(x.double() for x in tensors)),
        tolerance=2e-5,
    )


@given(
    grid=st.tuples(st.integers(1, 11), st.integers(1, 11)),
    window=st.integers(1, 7),
    shifted=st.booleans(),
    heads=st.integers(1, 3),
    depth=st.sampled_from([1, 3, 4, 8, 16, 20, 32]),
)
def test_window_attention_agrees_on_any_grid(grid, window, shifted, heads, depth):
    c = heads * depth
    x, weight, *rest = draw((2, *grid, c), (3 * c, c), (3 * c,), ((2 * window - 1) ** 2, heads))
    assert_c_agrees(window_attention, [x, weight / c**0.5, *rest], window, shifted * (window // 2))


@pytest.mark.parametrize('shape', [(1, 16), (3, 11, 32), (64, 80)])
def test_norms_and_gelu_agree_with_pytorchs(shape, three_threads):
    x, weight, bias, matrix = draw(shape, shape[-1:], shape[-1:], shape[-1:] * 2)
    assert_c_agrees(layer_norm, [x + 10, weight, bias], 1e-5)
    assert_c_agrees(rms_norm, [x / 100, weight], 1e-5)
    assert_c_agrees(linear_gelu, [x, matrix, bias])


def test_gelu_is_accurate_over_its_whole_range():
    x = torch.cat([torch.linspace(-8, 8, 16_000), torch.tensor([-1e30, -1e4, 1e4, 1e30] * 4)])
    actual = rowwise.gelu(x.view(-1, 16), torch.zeros(16)).flatten()
    expected = torch.nn.functional.gelu(x.double())
    torch.testing.assert_close(actual.double(), expected, atol=2e-7, rtol=1e-7)


def test_threads_agree_with_the_reference(three_threads):
    assert check_backend('c', 'cpu') < 1e-5


@pytest.mark.filterwarnings('ignore:.*fork.*')
def test_a_forked_loader_worker_can_run_kernels(three_threads):
    tensors = scan_inputs()
    expected = scan_with('c')(*tensors)
    loader = torch.utils.data.DataLoader(
        [0],
        num_workers=1,
        collate_fn=lambda _: scan_with('c')(*tensors),
        multiprocessing_context=multiprocessing.get_context('fork'),
        timeout=60,
    )
    torch.testing.assert_close(next(iter(loader)), expected)


@pytest.mark.skipif(platform.machine() != 'x86_64', reason='the targets are x86 processors')
@pytest.mark.parametrize(('target', 'lanes'), [('-march=x86-64', 4), ('-march=haswell', 8)])
def test_narrower_vectors_agree(monkeypatch, target, lanes):
    if library.library().lanes < lanes:
        pytest.skip('this processor lacks those instructions')
    narrow = library.Library(target)
    assert narrow.lanes == lanes
    for module in (attention, embedding, mamba_block, rowwise, scan, swin_block):
        monkeypatch.setattr(module, 'library', lambda: narrow)
    assert check_backend('c', 'cpu') < 1e-5


def test_the_cache_is_reused_until_the_source_changes(monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'my cache'))
    monkeypatch.setattr(library, 'SOURCES', tmp_path)

    def build(source):
        (tmp_path / 'kernels.c').write_text(source)
        lanes = library.Library().lanes
        return lanes, {path.stat().st_mtime_ns for path in tmp_path.glob('my cache/mmovar/*')}

    first = build('const long long lanes = 1;')
    assert build('const long long lanes = 1;') == first
    with pytest.raises(OSError, match='failed'):
        build('not C')
    lanes, files = build('const long long lanes = 2;')
    assert (first[0], lanes, len(files)) == (1, 2, 2)
