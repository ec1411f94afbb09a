"""Settle which devices a run uses, and refuse those that its user can't have meant."""

import os

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed

from mmovar.errors import InputError
from mmovar.ops.gpu.availability import gpu_problem, why_on_cpu

_ASK_FOR_CPUS = "To run on CPUs all the same, set CUDA_VISIBLE_DEVICES=''."
_SET_BY_AMP = [('optim_wrapper', 'on_cpu'), ('val_cfg', 'fp16'), ('test_cfg', 'fp16')]


def prepare_devices(config: Config) -> None:
    """Call this before the runner is built. Ranks without GPUs join a gloo group, which it keeps.

    Raises:
        InputError: The run would fail on its GPU, or several ranks would silently miss theirs.
    """
    launcher, on_gpu = config.get('launcher', 'none'), torch.cuda.is_available()
    several = int(os.environ.get('WORLD_SIZE', 1)) > 1 and launcher != 'none'
    if (on_gpu or several) and (problem := gpu_problem()):
        raise InputError(f"The GPUs can't be used. {problem} {_ASK_FOR_CPUS}")
    if (config.get('randomness') or {}).get('deterministic'):
        # Before PyTorch 2.10, deterministic mode refuses cuBLAS without this.
        os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
    if get_device() == 'mps':
        _check_for_mps(config)
    if on_gpu or launcher == 'none':
        return
    if not is_distributed():
        if launcher != 'pytorch':
            raise InputError(
                f'--launcher {launcher} needs GPUs. {why_on_cpu()} For several ranks on CPUs, use '
                'torchrun with --launcher pytorch.'
            )
        torch.distributed.init_process_group('gloo')
    # The runner logs this setting as if it had used it.
    config.merge_from_dict({'env_cfg.dist_cfg.backend': str(torch.distributed.get_backend())})


def _check_for_mps(config: Config) -> None:
    if config.get('launcher', 'none') != 'none':
        raise InputError("Apple's GPU takes one process. Leave out --launcher.")
    if any((config.get(place) or {}).get(key) for place, key in _SET_BY_AMP):
        raise InputError("Apple's GPU trains and tests in float32 here. Leave out --amp.")
