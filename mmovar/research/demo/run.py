"""Make the demo's data and CLIP, then train and test each method as the tools do."""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import redirect_stdout
from io import StringIO
from multiprocessing import get_start_method
from pathlib import Path
from typing import Any

from mmaction.registry import MODELS

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_checkpoint, write_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.config.loading import load_config
from mmovar.research.demo.tiny_clip import pretrain
from mmovar.research.demo.videos import write_videos
from mmovar.research.demo.workers import Workers
from mmovar.store.atomic import write_whole
from mmovar.training.testing import run_test
from mmovar.training.training import train

Scores = dict[str, float]


def run_demo(
    folder: Path,
    methods: Sequence[str],
    seed: int,
    report: Callable[[str], None],
    options: Mapping[str, Any] | None = None,
) -> dict[str, Scores]:
    """Return each method's base, novel and harmonic-mean accuracy, and save them in ``folder``."""
    # The models are too small to share out among threads, so each job gets one, in a process.
    with Workers(min(len(methods) + 1, os.cpu_count() or 1)) as pool:
        report('Writing videos of moving shapes, and pre-training a tiny CLIP on stills')
        videos = pool.submit(write_videos, folder / 'shapes', seed)
        pool.submit(pretrain, folder / 'tiny_clip', seed).result()
        videos.result()
        report(f'Training and testing, with logs in {folder / "runs"}')
        # The slowest methods come last in the table, and should start first.
        jobs = {
            pool.submit(run_method, method, folder, seed, options): method
            for method in reversed(methods)
        }
        results = {}
        for job in as_completed(jobs):
            results[jobs[job]] = job.result()
            report(f'Finished {jobs[job]}')
    results = {method: results[method] for method in methods}
    write_whole(folder / 'results.json', json.dumps(results, indent=2))
    return results


def run_method(
    method: str, folder: Path, seed: int, options: Mapping[str, Any] | None = None
) -> Scores:
    """Train if there is anything to train, write ``<method>.pth``, and test that file."""
    run, saved = folder / 'runs' / method, folder / f'{method}.pth'
    shutil.rmtree(run, ignore_errors=True)
    settings = {'data_root': str(folder), 'work_dir': str(run), 'randomness.seed': seed}
    # A worker was spawned, and MMEngine warns when a config asks for another way.
    settings['env_cfg.mp_cfg.mp_start_method'] = get_start_method(allow_none=True) or 'fork'
    settings.update(options or {})
    config = load_config(f'{method}/demo', settings)
    with redirect_stdout(StringIO()):
        if config.train_dataloader:
            train(config)
            checkpoint = read_checkpoint(str(last_checkpoint(run)))
        else:
            model = MODELS.build(config.model)
            checkpoint = Checkpoint(model.state_dict(), ModelDescription.of(config))
        write_checkpoint(checkpoint, saved)
        figures = run_test(load_config(f'{method}/demo', settings), [saved])
    return {name: round(figures[f'shapes/{name}'], 2) for name in ('base', 'novel', 'hm')}
