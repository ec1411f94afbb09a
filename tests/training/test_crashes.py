"""Stop a run in every way, and see what is left."""

import errno
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import torch
from mmengine.fileio import LocalBackend
from mmengine.hooks import Hook
from torch.utils.data import DataLoader

from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.cli import main
from mmovar.errors import InputError, TrainingError, WeightsError
from mmovar.training.engine.termination import outlive_termination
from tests.runs import assert_same_bits, demo_config, train_demo, weights
from tests.tiny import FRAMES, SIZE, as_arguments, small_sizes

AUGMENTED = dict(
    train_cfg__max_epochs=3,
    train_dataloader__dataset__pipeline=[
        dict(type='mmovar.LoadClip', num_frames=FRAMES, short_side=20),
        dict(type='mmovar.MultiScaleCrop', size=SIZE),
        dict(type='mmovar.ColorJitter'),
        dict(type='Flip'),
        dict(type='FormatShape', input_format='NCTHW'),
        dict(type='PackActionInputs'),
    ],
    model__neck__sampler=dict(type='mmovar.TopClassSampler', budget=2),
)


def at_iteration(number, action):
    class Fault(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch=None):
            if runner.iter == number:
                action(runner)

    return Fault


def signal_everyone(name):
    def send(runner):
        for process in [*multiprocessing.active_children(), multiprocessing.current_process()]:
            # Sent by another process, as a scheduler or a terminal would.
            subprocess.run(f'kill -{name} {process.pid}', shell=True, check=True)

    return send


@pytest.fixture(scope='module')
def unbroken(demo_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp('unbroken')
    train_demo(demo_data, folder, **AUGMENTED)
    return folder / 'epoch_3.pth'


@pytest.mark.parametrize(
    ('name', 'status', 'iteration', 'saved'),
    [
        ('TERM', 143, 6, 'step_4.pth'),
        ('TERM', 143, 11, 'step_6.pth'),
        ('INT', 130, 7, 'step_4.pth'),
    ],
)
def test_a_signal_saves_and_resuming_is_exact(
    name, status, iteration, saved, demo_data, unbroken, tmp_path, capfd
):
    options = dict(
        AUGMENTED,
        train_dataloader__num_workers=2,
        train_dataloader__persistent_workers=iteration > 6,
    )
    with pytest.raises(SystemExit, match=str(status)):
        train_demo(
            demo_data, tmp_path, hooks=[at_iteration(iteration, signal_everyone(name))], **options
        )
    assert last_checkpoint(tmp_path).name == saved
    assert 'Saving after this step.' in capfd.readouterr().err
    with pytest.raises(InputError, match='holds an earlier run'):
        train_demo(demo_data, tmp_path, **options)
    moved = tmp_path.rename(tmp_path.with_name(f'moved_{iteration}'))
    train_demo(demo_data, moved, resume=True, randomness__seed=7, **options)
    assert_same_bits(moved / 'epoch_3.pth', unbroken)
    assert sorted(path.name for path in moved.glob('*.pth')) == ['epoch_2.pth', 'epoch_3.pth']


def test_a_second_ctrl_c_quits_without_waiting(demo_data, tmp_path):
    def press_twice(runner):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(SystemExit, match='130'):
        train_demo(demo_data, tmp_path, hooks=[at_iteration(1, press_twice)])
    assert last_checkpoint(tmp_path) is None
    assert signal.getsignal(signal.SIGINT) == before


def test_a_worker_obeys_only_its_parent_though_a_library_starts_threads_in_it(monkeypatch):
    def start_thread_and_get_signalled(threads):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        os.system(f'kill -TERM {os.getpid()}')

    # A worker calls this before its `worker_init_fn`.
    monkeypatch.setattr(torch, 'set_num_threads', start_thread_and_get_signalled)
    loader = DataLoader(range(3), num_workers=1, persistent_workers=True)
    outlive_termination(loader)
    earlier = set(multiprocessing.active_children())
    assert [batch.item() for batch in loader] == [0, 1, 2]
    assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, ())
    (worker,) = set(multiprocessing.active_children()) - earlier
    worker.terminate()
    worker.join(30)
    assert worker.exitcode == 0


def test_resuming_with_another_batch_size_keeps_the_place(demo_data, unbroken, tmp_path):
    earlier = str(unbroken.with_name('epoch_2.pth'))
    options = dict(AUGMENTED, resume=True, load_from=earlier)
    runner = train_demo(demo_data, tmp_path, train_dataloader__batch_size=4, **options)
    assert runner.iter == 9
    name = 'backbone.tower.proj'
    torch.testing.assert_close(weights(tmp_path / 'epoch_3.pth')[name], weights(unbroken)[name])
    with pytest.raises(InputError, match='another total batch'):
        train_demo(demo_data, tmp_path / 'other', train_cfg__total_batch=6, **options)


def test_another_seed_gives_other_weights(demo_data, unbroken, tmp_path):
    train_demo(demo_data, tmp_path, randomness__seed=1, **AUGMENTED)
    with pytest.raises(AssertionError):
        assert_same_bits(tmp_path / 'epoch_3.pth', unbroken)


def test_twenty_kills_lose_nothing(demo_data, tmp_path):
    options = dict(
        AUGMENTED, train_cfg__max_epochs=12, resume=True, default_hooks__checkpoint__minutes=0
    )
    context, moments = multiprocessing.get_context('fork'), random.Random(0)
    saving = context.Event()
    put = LocalBackend.put

    def put_slowly(backend, content, path):
        put(backend, content[: len(content) // 2], path)
        saving.set()
        time.sleep(0.03)
        put(backend, content, path)

    def train_in(folder, slowly):
        torch.set_num_threads(1)
        if slowly:
            LocalBackend.put = put_slowly
        train_demo(demo_data, folder, **options)

    def start(folder, slowly=False):
        process = context.Process(target=train_in, args=(folder, slowly))
        process.start()
        return process

    folder, progress, cut_writes = tmp_path / 'killed', 0, 0
    for _ in range(20):
        saving = context.Event()
        process = start(folder, slowly=True)
        assert saving.wait(300)
        time.sleep(moments.uniform(0, 0.1))
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        cut_writes += any(folder.glob('.partial*'))
        for path in folder.glob('[!.]*.pth'):
            read_checkpoint(path)
        if progress or last_checkpoint(folder):
            reached = read_checkpoint(last_checkpoint(folder)).meta['iter']
            assert reached >= progress
            progress = reached
    assert cut_writes > 0 and progress > 0
    for each in (folder, tmp_path / 'unbroken'):
        process = start(each)
        process.join()
        assert process.exitcode == 0
    assert_same_bits(folder / 'epoch_12.pth', tmp_path / 'unbroken/epoch_12.pth')
    assert not any(folder.glob('.partial*'))


def test_a_full_disk_leaves_the_last_checkpoint(demo_data, unbroken, tmp_path, monkeypatch):
    def put_half(backend, content, path):
        Path(path).write_bytes(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    options = dict(AUGMENTED, default_hooks__checkpoint__max_keep_ckpts=1)
    fill = at_iteration(7, lambda runner: monkeypatch.setattr(LocalBackend, 'put', put_half))
    with pytest.raises(TrainingError, match=r'No space left.*--resume'):
        train_demo(demo_data, tmp_path, hooks=[fill], **options)
    assert [path.name for path in tmp_path.glob('*.pth')] == ['epoch_1.pth']
    monkeypatch.undo()
    train_demo(demo_data, tmp_path, resume=True, **options)
    assert_same_bits(tmp_path / 'epoch_3.pth', unbroken)


def poison_loss(runner):
    runner.model.backbone.tower.proj.data.fill_(torch.nan)


def poison_gradient(runner):
    runner.model.backbone.tower.proj.register_hook(lambda gradient: gradient * torch.nan)


@pytest.mark.parametrize(
    ('poison', 'message'),
    [
        (poison_loss, r'(?s)not finite at iteration 12.*train/\w+/\d.mp4'),
        (poison_gradient, 'not saved'),
    ],
)
def test_divergence_stops_the_run_and_spoils_no_checkpoint(poison, message, demo_data, tmp_path):
    with pytest.raises(TrainingError, match=message):
        train_demo(demo_data, tmp_path, hooks=[at_iteration(11, poison)], **AUGMENTED)
    assert [path.name for path in tmp_path.glob('*.pth')] == ['epoch_1.pth']
    assert all(weight.isfinite().all() for weight in weights(last_checkpoint(tmp_path)).values())


def test_a_file_without_an_optimizer_is_not_resumed(demo_data, unbroken, tmp_path):
    checkpoint = torch.load(unbroken)
    del checkpoint['optimizer']
    torch.save(checkpoint, tmp_path / 'slim.pth')
    with pytest.raises(WeightsError, match="can't be resumed"):
        train_demo(demo_data, tmp_path, resume=True, load_from=str(tmp_path / 'slim.pth'))


def test_other_classes_are_not_resumed_though_moved_videos_are(demo_data, unbroken, tmp_path):
    data = shutil.copytree(demo_data, tmp_path / 'data')
    options = dict(AUGMENTED, resume=True, load_from=str(unbroken))
    assert train_demo(data, tmp_path, **options).iter == 18
    (data / 'shapes/train/jump').rename(data / 'shapes/train/hop')
    with pytest.raises(InputError, match='other videos, classes'):
        train_demo(data, tmp_path, **options)


def test_a_new_rate_holds_from_the_first_resumed_step(demo_data, unbroken, tmp_path):
    earlier = unbroken.with_name('epoch_2.pth')
    still = dict(optim_wrapper__optimizer__lr=0, optim_wrapper__paramwise_cfg__new_lr=0)
    train_demo(demo_data, tmp_path, resume=True, load_from=str(earlier), **AUGMENTED, **still)
    assert_same_bits(tmp_path / 'epoch_3.pth', earlier)


def test_the_resume_flag_keeps_load_from_until_there_is_a_run(demo_data, unbroken, tmp_path):
    options = small_sizes('simva/demo') | dict(data_root=demo_data, load_from=unbroken)
    options |= {'optim_wrapper.optimizer.lr': 0, 'optim_wrapper.paramwise_cfg.new_lr': 0}
    flags = ['--resume', '--work-dir', str(tmp_path)]
    assert main(['train', 'simva/demo', *flags, *as_arguments(options)]) == 0
    assert_same_bits(tmp_path / 'epoch_1.pth', unbroken)


def test_a_validation_that_sigterm_cut_off_is_done_on_resuming(demo_data, tmp_path):
    class Terminate(Hook):
        def before_val_iter(self, runner, batch_idx, data_batch=None):
            workers = ' '.join(str(each.pid) for each in multiprocessing.active_children())
            os.system(f'kill -TERM {workers}; sleep 0.2; kill -TERM {os.getpid()}')

    options = dict(
        val_cfg=dict(type='ValLoop'),
        val_evaluator=dict(type='mmovar.OpenVocabMetric'),
        val_dataloader=dict(demo_config(demo_data, tmp_path).test_dataloader, num_workers=1),
        default_hooks__checkpoint__save_best='shapes/hm',
    )
    with pytest.raises(SystemExit, match='143'):
        train_demo(demo_data, tmp_path, hooks=[Terminate], **options)
    assert not (tmp_path / 'best.pth').exists()
    train_demo(demo_data, tmp_path, resume=True, **options)
    assert_same_bits(tmp_path / 'best.pth', tmp_path / 'epoch_1.pth')
