import re
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook

from mmovar.training.testing import run_test
from mmovar.training.training import train
from tests.runs import demo_config
from tests.tiny import small_checkpoint, write_class_folders, write_demo_data


class Score(Hook):
    """Sets the trained model's validation scores, one for each epoch."""

    priority = 'HIGHEST'

    def __init__(self, scores):
        self.scores = scores

    def after_val_epoch(self, runner, metrics=None):
        metrics['shapes/hm'] = self.scores[runner.epoch - 1]


class Spoil(Hook):
    """Turns every cosine's sign, as a run might that has gone badly wrong."""

    def before_train_epoch(self, runner):
        runner.model.backbone.tower.proj.data.neg_()


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    root = write_demo_data(tmp_path_factory.mktemp('data'), videos=2)
    write_class_folders(root / 'shapes/novel', ['swim'], 6, seed=5)
    return root


def validated(data, folder, scores=(), resume=None, hooks=(), stored=None, best=None, **options):
    """Train with validation, and return the run's log."""
    config = demo_config(data, folder, 'vifi_clip', log_level='INFO', **options)
    config.update(val_cfg=dict(type='ValLoop'), val_evaluator=config.test_evaluator)
    config.val_dataloader = config.test_dataloader
    config.custom_hooks = [dict(type=hook) for hook in hooks]
    config.custom_hooks += [dict(type=Score, scores=list(scores))] if scores else []
    config.stored_features = stored
    config.default_hooks.checkpoint.save_best = best
    runner = train(config, resume)
    return Path(runner.log_dir, f'{runner.timestamp}.log').read_text()


def zero_shot_in(log):
    return float(re.findall(r'and (\S+) with no training', log)[-1])


def frozen_score(data, folder, figure, **options):
    return pytest.approx(run_test(demo_config(data, folder, 'clip', **options))[figure], abs=0.01)


def test_a_resumed_run_is_compared_with_the_untrained_encoders_too(data, tmp_path):
    figure = 'shapes/novel/top1'
    options = dict(best=figure)
    first = validated(data, tmp_path / 'run', hooks=[Spoil], **options)
    resumed = validated(data, tmp_path / 'run', resume='auto', train_cfg__max_epochs=2, **options)
    expected = frozen_score(data, tmp_path / 'frozen', figure)
    assert float(re.search(f'{figure}: (\\S+)', first)[1]) != expected, 'Training changed nothing.'
    assert zero_shot_in(first) == zero_shot_in(resumed) == expected


def test_a_run_from_a_checkpoint_is_compared_with_its_encoders(data, tmp_path):
    start = small_checkpoint('vifi_clip/demo', tmp_path / 'start.pth', data_root=str(data))
    log = validated(data, tmp_path / 'run', scores=[-1], start_from=str(start))
    assert f'--model {start}' in log
    assert 'did not beat the encoders that it started from' in log
    assert zero_shot_in(log) == frozen_score(
        data, tmp_path / 'frozen', 'shapes/hm', model__clip__weights=str(start)
    )


@pytest.mark.parametrize(
    ('scores', 'save_best', 'verdict'),
    [
        ([101, -1], None, 'WARNING.*did not beat.* -1 for the last epoch'),
        ([101, -1], 'shapes/hm', r'INFO.*Training beat.* 101 for \S+best.pth'),
        ([-2, -1], 'shapes/hm', r'WARNING.*did not beat.* -1 for \S+best.pth'),
    ],
)
def test_the_verdict_is_on_the_weights_that_are_kept(data, tmp_path, scores, save_best, verdict):
    options = dict(train_cfg__max_epochs=2, best=save_best)
    assert re.search(verdict, validated(data, tmp_path, scores, **options).splitlines()[-1])


def test_a_small_lead_on_a_few_videos_settles_nothing(data, tmp_path):
    lead = run_test(demo_config(data, tmp_path / 'frozen', 'clip'))['shapes/hm'] + 5
    assert 'Too few videos tell' in validated(data, tmp_path / 'run', [lead]).splitlines()[-1]


def test_a_run_that_learns_nothing_has_not_beaten_it(data, tmp_path):
    log = validated(data, tmp_path, optim_wrapper__optimizer__lr=0.0)
    assert 'did not beat' in log.splitlines()[-1]


def test_a_run_goes_on_when_the_encoders_that_it_began_with_are_gone(data, tmp_path):
    start = small_checkpoint('vifi_clip/demo', tmp_path / 'start.pth', data_root=str(data))
    train(demo_config(data, tmp_path / 'run', 'vifi_clip', start_from=str(start)))
    start.unlink()
    options = dict(start_from=str(start), train_cfg__max_epochs=2)
    assert "can't be compared" in validated(data, tmp_path / 'run', resume='auto', **options)
    assert torch.load(tmp_path / 'run/epoch_2.pth')['meta']['epoch'] == 2


def test_stored_features_give_the_same_figure_to_beat(data, tmp_path):
    options = dict(stored=dict(views=0), model__backbone__frozen=True)
    log = validated(data, tmp_path / 'run', scores=[-1], **options)
    assert log.index('Using the stored features') < log.index('Validating the zero-shot model')
    assert zero_shot_in(log) == frozen_score(data, tmp_path / 'frozen', 'shapes/hm')
