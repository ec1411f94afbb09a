"""Run the demo's configs at small size, as the tools do."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from mmovar.training.training import train
from tests.tiny import small_config

ROOT = Path(__file__).parent.parent
# The methods whose loss sees the whole step, in groups that don't line up with the batches.
WHOLE_STEP = dict(action_clip={}, ost=dict(model__head__group=3), maxi=dict(model__head__group=3))


def demo_config(data, folder, method='simva', **options):
    """A config with three steps an epoch, of two batches each."""
    settings = dict(data_root=str(data), work_dir=str(folder), log_level='WARNING')
    if method == 'maxi':  # Of the folders' three names, a random CLIP would give all videos one.
        settings['train_dataloader__dataset__classes'] = 'ucf101'
        settings['train_dataloader__dataset__labelled'] = False
    return small_config(f'{method}/demo', **settings | options)


def train_demo(data, folder, method='simva', hooks=(), **options):
    config = demo_config(data, folder, method, **options)
    config.custom_hooks = [dict(type=hook) for hook in hooks]
    return train(config)


def weights(path):
    return torch.load(path, weights_only=True)['state_dict']


def first_moments(path):
    """After one step, Adam's first moment is a tenth of each gradient."""
    state = torch.load(path, weights_only=True)['optimizer']['state']
    return {number: 10 * entry['exp_avg'] for number, entry in state.items()}


def assert_same_bits(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


def run(*command, **environment):
    """Run a command from the repository's root, on the CPU, and return what it printed."""
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        port = str(free.getsockname()[1])
    environment |= dict(PORT=port, PYTHON=sys.executable, PYTHONPATH=str(ROOT))
    result = subprocess.run(
        list(map(str, command)),
        cwd=ROOT,
        env=os.environ | dict(CUDA_VISIBLE_DEVICES='', OMP_NUM_THREADS='1') | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]
    return result.stdout
