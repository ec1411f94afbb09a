import multiprocessing
import platform

import pytest
import torch

from mmovar.ops import check_backend
from mmovar.ops.cpu import embedding, library, mamba_block, scan, swin_block, whole
from tests.ops.agreement import require, scan_inputs, scan_with


@pytest.fixture(autouse=True, scope='module')
def compiler():
    require('c')


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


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
    for module in (embedding, mamba_block, scan, swin_block, whole):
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
