import subprocess
import sys

import pytest
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmovar.errors import InputError
from tests.runs import demo_config, train_demo

TRY_TO_LOCK = """
import fcntl, sys
file = open(sys.argv[1] + '/.training.lock', 'a')
fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
print('locked', flush=True)
sys.stdin.read()
"""


def with_our_tool(data, folder, hooks=(), **options):
    return train_demo(data, folder, hooks=hooks, **options)


def with_a_stock_tool(data, folder, hooks=(), **options):
    config = demo_config(data, folder, **options)
    config.custom_hooks = [dict(type=hook) for hook in hooks]
    runner = Runner.from_cfg(config)
    runner.train()
    return runner


def rival(folder):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return subprocess.Popen([sys.executable, '-c', TRY_TO_LOCK, folder], text=True, **pipes)


@pytest.mark.parametrize('train', [with_our_tool, with_a_stock_tool])
def test_only_one_training_runs_in_a_folder(train, demo_data, tmp_path):
    with rival(tmp_path) as other:
        assert other.stdout.readline() == 'locked\n'
        with pytest.raises(InputError, match='Another training is running'):
            train(demo_data, tmp_path, resume=True)
        other.kill()
    answers = []

    class Rival(Hook):
        def after_train_epoch(self, runner):
            answers.append(rival(tmp_path).communicate('')[0])

    train(demo_data, tmp_path, hooks=[Rival])
    assert [*answers, rival(tmp_path).communicate('')[0]] == ['', 'locked\n']


@pytest.mark.parametrize('train', [with_our_tool, with_a_stock_tool])
def test_checkpoints_without_their_pointer_are_a_run(train, demo_data, tmp_path):
    train(demo_data, tmp_path)
    (tmp_path / 'last_checkpoint').unlink()
    saved = (tmp_path / 'epoch_1.pth').read_bytes()
    with pytest.raises(InputError, match=r'holds an earlier run\. Continue'):
        train(demo_data, tmp_path, randomness__seed=1)
    assert train(demo_data, tmp_path, resume=True, train_cfg__max_epochs=2).iter == 12
    assert (tmp_path / 'epoch_1.pth').read_bytes() == saved

    (tmp_path / 'rest').mkdir()
    (tmp_path / 'epoch_1.pth').rename(tmp_path / 'rest/best.pth')
    with pytest.raises(InputError, match='Only its best checkpoint'):
        train(demo_data, tmp_path / 'rest', resume=True)


def test_resuming_another_folders_checkpoint_overwrites_no_run(demo_data, tmp_path):
    for name in ('mine', 'other'):
        train_demo(demo_data, tmp_path / name)
    theirs = dict(resume=True, load_from=str(tmp_path / 'other/epoch_1.pth'))
    with pytest.raises(InputError, match='holds an earlier run'):
        train_demo(demo_data, tmp_path / 'mine', **theirs, train_cfg__max_epochs=2)
