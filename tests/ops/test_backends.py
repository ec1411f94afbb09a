import logging

import pytest
import torch

from mmovar.errors import InputError
from mmovar.ops import available_backends, backends, check_backend, pick_backend, self_check
from mmovar.ops.cpu.library import Library
from mmovar.ops.scan import SCANS
from mmovar.ops.torch_scan import torch_scan
from tests.ops.agreement import require


@pytest.fixture(autouse=True)
def undecided(monkeypatch):
    monkeypatch.delenv('MMOVAR_BACKEND', raising=False)
    monkeypatch.delenv('TRITON_INTERPRET', raising=False)
    backends._settle.cache_clear()
    yield
    backends._settle.cache_clear()


def test_the_choice_is_logged_once_and_leaves_the_caller_alone(caplog):
    require('c')
    random_state = torch.get_rng_state()
    with caplog.at_level(logging.INFO), torch.inference_mode(), torch.autocast('cpu'):
        assert pick_backend('cpu') == pick_backend(torch.device('cpu')) == 'c'
    assert caplog.messages == ['The aggregator uses its c back end on cpu.']
    assert torch.equal(torch.get_rng_state(), random_state)
    assert available_backends('cpu') == ['c', 'torch']


def test_the_argument_beats_the_variable_which_beats_the_default(monkeypatch):
    require('c')
    monkeypatch.setenv('MMOVAR_BACKEND', ' Torch')
    assert pick_backend('cpu') == 'torch'
    assert pick_backend('cpu', 'c') == 'c'


@pytest.mark.parametrize(('name', 'cause'), [('fast', 'none of that name'), ('triton', 'a GPU')])
def test_an_impossible_request_is_refused(name, cause):
    with pytest.raises(InputError, match=f'{cause}.\nChoose one of .*torch'):
        pick_backend('cpu', name)
    with pytest.raises(InputError, match=cause):
        check_backend(name, 'cpu')


def test_without_a_compiler_plain_pytorch_runs(monkeypatch, tmp_path):
    monkeypatch.setenv('CC', str(tmp_path / 'absent'))
    monkeypatch.setattr(backends, 'library', Library)
    assert available_backends('cpu') == ['torch']
    with pytest.warns(RuntimeWarning, match='needs GCC or Clang'):
        assert pick_backend('cpu') == 'torch'


def wrong_gradient(x, gate, weights):
    return torch_scan(x, 2 * gate - gate.detach(), weights)


def not_a_number(*arguments):
    return torch_scan(*arguments) * torch.nan


def crash(*arguments):
    raise RuntimeError('no kernel image')


@pytest.mark.parametrize(
    ('scan', 'cause'),
    [(wrong_gradient, 'by 1.0e.00'), (not_a_number, 'by inf'), (crash, 'no kernel image')],
)
def test_a_faulty_kernel_is_never_used(monkeypatch, scan, cause):
    require('c')
    monkeypatch.setitem(SCANS, 'c', scan)
    with pytest.warns(RuntimeWarning, match=cause):
        assert pick_backend('cpu') == 'torch'
    with pytest.raises(InputError, match=cause):
        pick_backend('cpu', 'c')


@pytest.mark.parametrize('kernel', ['embed_maps', 'swin_block', 'mamba_block'])
def test_the_check_covers_whole_blocks(monkeypatch, kernel):
    require('c')
    sound = getattr(self_check, kernel)
    monkeypatch.setattr(self_check, kernel, lambda *arguments: 1.1 * sound(*arguments))
    with pytest.warns(RuntimeWarning, match='by 1.0e-01'):
        assert pick_backend('cpu') == 'torch'


@pytest.mark.parametrize(('scan', 'chosen'), [(torch_scan, 'triton'), (wrong_gradient, 'torch')])
def test_a_gpu_checks_triton_in_each_type_before_using_it(monkeypatch, recwarn, scan, chosen):
    pytest.importorskip('triton')
    check, checked = backends.largest_error, []

    def check_on_the_cpu(name, device, dtype):
        checked.append(dtype)
        return check(name, torch.device('cpu'), dtype)

    monkeypatch.setitem(SCANS, 'triton', scan)
    monkeypatch.delitem(SCANS, 'mamba-ssm')
    monkeypatch.setattr(backends, 'largest_error', check_on_the_cpu)
    monkeypatch.setattr(torch.cuda, 'is_bf16_supported', lambda **_: True)
    assert pick_backend('cuda') == pick_backend('cuda') == chosen
    warned = sum('falls back' in str(warning.message) for warning in recwarn)
    assert (len(checked), warned) == ((3, 0) if chosen == 'triton' else (1, 1))


def test_triton_passes_its_check_on_a_gpu():
    require('triton', 'cuda')
    assert pick_backend('cuda') == 'triton'
