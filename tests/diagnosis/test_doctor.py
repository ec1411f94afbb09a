import subprocess
import sys

import numpy as np
import pytest
import torch

from mmovar.cli import main
from mmovar.diagnosis import checks
from mmovar.engine.mixed_precision import MixedPrecisionWrapper
from mmovar.ops import pick_backend
from mmovar.ops.scan import SCANS

DEVICE = torch.device('cuda:0' if torch.cuda.is_available() else 'cpu')


def doctor(capsys):
    status = main(['doctor'])
    return status, [' '.join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_a_sound_installation_passes(capsys):
    status, lines = doctor(capsys)
    assert (status, lines[-1]) == (0, 'All checks passed.')
    assert f"the scan's back end ok: {pick_backend(DEVICE)}" in lines
    assert any(line.startswith('training step') for line in lines)
    assert f'numpy {np.__version__}' in lines
    assert any('ColorJitter' in line for line in lines) == (np.__version__ >= '2')


def test_a_kernel_with_wrong_gradients_fails_alone_and_in_the_step(capsys, monkeypatch):
    backend = pick_backend(DEVICE)
    if backend == 'torch':
        pytest.skip('There is no kernel to spoil')
    sound = SCANS[backend]

    def spoilt(*inputs):
        result = sound(*inputs)
        return result.detach() + 20 * (result - result.detach())

    monkeypatch.setitem(SCANS, backend, spoilt)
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
