"""What each of two ranks does for ``test_ranks.py``."""

import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import torch
from mmengine.dist import barrier
from mmengine.hooks import Hook

import mmovar  # noqa: F401
from mmovar.errors import TrainingError
from mmovar.research.demo.methods import TITLES
from mmovar.training.testing import run_test
from mmovar.training.training import train, use_mixed_precision
from tests.runs import WHOLE_STEP, demo_config, train_demo

data, folder = map(Path, sys.argv[1:])
rank = int(os.environ['RANK'])
RANKS = dict(launcher='pytorch', train_dataloader__batch_size=1)

run_test(demo_config(data, folder / 'clip', 'clip', launcher='pytorch'))
for method in list(TITLES)[1:]:
    config = demo_config(data, folder / method, method, model__recompute=True, **RANKS)
    use_mixed_precision(config)
    runner = train(config)
    model, wrapper = runner.model.module, runner.optim_wrapper
    with wrapper.optim_context(model):
        dtype = (torch.ones(1, 1) @ torch.ones(1, 1)).dtype
    outcome = dict(
        weights=model.state_dict(),
        accumulation=runner.train_loop.batches.accumulation,
        dtype=dtype,
        without_gradient=[
            name
            for name, weight in model.named_parameters()
            if weight.requires_grad and weight not in wrapper.optimizer.state
        ],
    )
    torch.save(outcome, folder / f'{method}_{rank}.pt')

# One step of seven clips: in one uneven round, and in four, the last of which leaves a rank idle.
for size in (4, 1):
    for method, more in WHOLE_STEP.items():
        step = dict(RANKS, train_cfg__total_batch=7, train_dataloader__batch_size=size, **more)
        train_demo(
            data, folder / f'{method}_by_{size}', method, optim_wrapper__clip_grad=None, **step
        )


class Terminate(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if rank == 1 and runner.iter == 6:
            signal.raise_signal(signal.SIGTERM)


class SaveSlowly(Hook):
    def before_save_checkpoint(self, runner, checkpoint):
        time.sleep(1)


class Diverge(Hook):
    def before_train(self, runner):
        if rank == 1:
            runner.model.module.backbone.tower.proj.data.fill_(torch.nan)


def ending(*arguments, **options):
    try:
        train_demo(*arguments, **options)
    except SystemExit as error:
        # Under Slurm, the first rank to leave has the others killed.
        assert any(arguments[1].glob('step_*.pth')), f'Rank {rank} left before the save.'
        return str(error)
    except TrainingError as error:
        return str(error)
    finally:
        barrier()


longer = dict(RANKS, train_cfg__max_epochs=2, train_dataloader__num_workers=1)
ending(data, folder / 'unbroken', **longer)
endings = [ending(data, folder / 'stopped', hooks=[Terminate, SaveSlowly], **longer)]
ending(data, folder / 'stopped', resume=True, **longer)

if rank == 0:
    shutil.copytree(data, folder / 'data')
    (folder / 'data/shapes/train/run/1.mp4').write_bytes(b'')
barrier()
endings.append(ending(folder / 'data', folder / 'bad', train_cfg__max_unreadable_share=0, **RANKS))
endings.append(ending(data, folder / 'diverged', hooks=[Diverge], **RANKS))
(folder / f'endings_{rank}.json').write_text(json.dumps(endings))
