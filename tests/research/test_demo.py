import json
import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import open_clip
import pytest
import torch

from mmovar.cli import main
from mmovar.research.demo import run, tiny_clip, videos
from mmovar.research.demo.shapes import ACTIONS, FRAMES
from mmovar.video import read_frames


@pytest.fixture(scope='module')
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp('demo')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, 'write_videos', partial(videos.write_videos, training=1, testing=1))
        patch.setattr(run, 'pretrain', partial(tiny_clip.pretrain, steps=5, stills=64))
        # Importing MMEngine has queried CUDA, so a forked worker could not use a GPU.
        patch.setattr(os, 'fork', lambda: pytest.fail('The demo forked a worker.'))
        patch.setattr(os, 'cpu_count', lambda: 1)  # Each worker takes seconds to start.
        options = ['--cfg-options', 'train_cfg.max_epochs=1']
        assert main(['demo', '--work-dir', str(folder), *options]) == 0
    return folder


def test_the_demo_writes_its_results_and_checkpoints(demo):
    results = json.loads((demo / 'results.json').read_text())
    assert list(results) == ['clip', 'vifi_clip', 'mlkd_clip', 'simva']
    for method, scores in results.items():
        base, novel = scores['base'], scores['novel']
        assert scores['hm'] * (base + novel) == pytest.approx(2 * base * novel, abs=2)
        assert torch.load(demo / f'{method}.pth', weights_only=True)['mmovar']['format'] == 3
    assert open_clip.create_model(f'local-dir:{demo}/tiny_clip').visual.image_size == (32, 32)


def test_novel_classes_are_new_combinations_of_trained_words(demo):
    train, base, novel = (
        {path.name for path in (demo / 'shapes' / part).iterdir()}
        for part in ('train', 'base', 'novel')
    )
    assert train == base and not train & novel
    assert set(' '.join(novel).split()) <= set(' '.join(train).split())


@pytest.mark.parametrize('action', ACTIONS, ids=lambda action: action.names[0])
def test_a_pair_is_one_film_both_ways_and_moves_as_it_is_named(action, demo):
    half = demo / 'shapes' / ('base' if action.is_base else 'novel')
    first, second = (read_frames(half / name / '000.mp4', range(FRAMES)) for name in action.names)
    assert np.abs(first.astype(int) - second[::-1]).mean() < 4
    start, end = (np.argwhere(frame.max(axis=-1) > 150) for frame in first[[0, -1]])
    down, right = end.mean(axis=0) - start.mean(axis=0)
    seen = dict(falling=down > 15, right=right > 15, growing=len(end) > 2 * len(start))
    assert [word for word in seen if seen[word]] == action.names[0].split()[-1:]


INTERRUPTED = """
import signal, time
from mmovar.research.demo.workers import Workers

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with Workers(2) as pool:
        pool.submit(int).result()
        jobs = [pool.submit(time.sleep, 600) for _ in range(3)]
        print(flush=True)
        jobs[0].result()
except KeyboardInterrupt:
    print('Interrupted.')
"""


def test_ctrl_c_quietly_ends_workers_that_are_busy_or_still_starting():
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    process = subprocess.Popen([sys.executable, '-c', INTERRUPTED], start_new_session=True, **pipes)
    assert process.stdout.readline() == '\n'
    os.killpg(process.pid, signal.SIGINT)
    # The pipe closes only once every worker has gone.
    assert process.communicate(timeout=300)[0] == 'Interrupted.\n'
