import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from mmengine.utils.dl_utils import misc

from mmovar.cli import main
from mmovar.layers import temporal_mamba
from mmovar.ops import pick_backend
from mmovar.ops.scan import SCANS
from mmovar.research.diagnosis import checks, main_job
from mmovar.research.diagnosis.doctor import examine
from mmovar.training.engine.mixed_precision import MixedPrecisionWrapper
from tests.machines import pretend

DEVICE = torch.device('cuda:0' if torch.cuda.is_available() else 'cpu')


def doctor(capsys, *flags):
    status = main(['doctor', *flags])
    return status, [' '.join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_a_sound_installation_passes(capsys):
    status, lines = doctor(capsys, '--all-methods')
    assert (status, lines[-1]) == (0, 'All checks passed.')
    assert f"the scan's back end ok: {pick_backend(DEVICE)}" in lines
    for check in ('video ok', 'loader worker ok', 'Runner ok', 'training step', 'froster, '):
        assert any(line.startswith(check) for line in lines)
    assert f'numpy {np.__version__}' in lines
    assert any('ColorJitter' in line for line in lines) == (np.__version__ >= '2')


def main_job_failures():
    """Stop before the checks of the devices, which take longest."""
    failures = {}
    for finding in examine():
        if finding.section == 'Devices':
            return failures
        if finding.passed is False:
            failures[finding.subject] = finding.detail


def test_a_pyav_that_refuses_our_arguments_fails_all_of_the_main_job(monkeypatch):
    sound = av.open

    def as_pyav_19_did(file, mode='r', **options):
        if mode != 'w':
            raise TypeError("open() got an unexpected keyword argument 'metadata_errors'")
        return sound(file, mode, **options)

    monkeypatch.setattr(av, 'open', as_pyav_19_did)
    failures = main_job_failures()
    assert list(failures) == ['video', 'loader worker', 'Runner']
    assert 'metadata_errors' in failures['video']


def test_python_3_14_without_its_repair_fails_in_the_runner(monkeypatch):
    monkeypatch.setattr(misc, 'pkgutil', SimpleNamespace())
    failures = main_job_failures()
    assert list(failures) == ['Runner']
    assert 'find_loader' in failures['Runner']


def test_frames_in_the_wrong_order_fail(monkeypatch, tmp_path):
    sound = main_job.read_frames
    monkeypatch.setattr(main_job, 'read_frames', lambda *source: sound(*source)[::-1].copy())
    assert main_job.video(tmp_path)[1] is False


def test_a_gpu_that_cannot_be_used_fails_with_the_cause(monkeypatch, tmp_path):
    pretend(monkeypatch, tmp_path, driver=(12, 4))
    cuda = next(finding for finding in examine() if finding.subject == 'cuda')
    assert cuda.passed is False
    assert 'driver supports CUDA up to 12.4' in cuda.detail


def test_what_triton_lacks_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv('CC', 'no-such-compiler')
    monkeypatch.setattr('sysconfig.get_config_var', lambda name: tmp_path)
    detail, passed = checks.triton_build_tools()
    assert not passed and 'a C compiler' in detail and 'Python.h' in detail
    monkeypatch.setenv('CC', sys.executable)
    (tmp_path / 'Python.h').touch()
    assert checks.triton_build_tools()[1]


def test_a_kernel_with_wrong_gradients_fails_alone_and_in_the_step(capsys, monkeypatch):
    backend = pick_backend(DEVICE)
    if backend == 'torch':
        pytest.skip('There is no kernel to spoil')

    def spoilt(sound, *inputs):
        result = sound(*inputs)
        return result.detach() + 20 * (result - result.detach())

    monkeypatch.setitem(SCANS, backend, partial(spoilt, SCANS[backend]))
    monkeypatch.setattr(temporal_mamba, 'mamba_block', partial(spoilt, temporal_mamba.mamba_block))
    status, lines = doctor(capsys)
    failed = {line.split(',')[0] for line in lines if 'FAILED' in line}
    assert (status, failed) == (1, {backend, 'training step'})


def test_a_step_that_gives_no_finite_weights_fails(monkeypatch):
    def backward(self, loss):
        (loss * torch.nan if self.enabled else loss).backward()

    monkeypatch.setattr(MixedPrecisionWrapper, 'backward', backward)
    assert checks.training_step(DEVICE, 'bfloat16')[1] is False


def test_steps_that_the_loss_scaler_skips_are_taken_again(monkeypatch):
    build = MixedPrecisionWrapper.__init__
    overflows = [torch.inf, torch.inf]

    def as_on_a_gpu(self, **settings):
        build(self, **settings)
        if self.enabled:
            self.loss_scaler = torch.amp.GradScaler('cpu')
            weight = self.optimizer.param_groups[0]['params'][0]
            weight.register_hook(lambda grad: grad * overflows.pop() if overflows else grad)

    monkeypatch.setattr(MixedPrecisionWrapper, '__init__', as_on_a_gpu)
    detail, passed = checks.training_step(torch.device('cpu'), 'bfloat16')
    assert passed, detail
    assert not overflows


def test_broken_libraries_are_named_and_the_rest_is_still_shown(tmp_path):
    for name in ('torch', 'cv2', 'rich'):
        (tmp_path / f'{name}.py').write_text(f"raise OSError('{name} is damaged')")
    command = [sys.executable, '-m', 'mmovar', 'doctor']
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'Traceback' not in result.stderr
    text = ' '.join(result.stdout.split())
    assert 'torch FAILED: OSError: torch is damaged av ok' in text
    assert f'numpy {np.__version__}' in text
