"""MMAction2's own scripts, as its wheel ships them, on our configs."""

import pickle
import runpy
import sys
from pathlib import Path

import mmaction
import pytest
import torch
from mmengine.config import Config
from mmengine.runner import Runner
from PIL import Image

from mmovar.checkpoints.files import read_checkpoint
from mmovar.config.loading import _QuicklyPrintedConfig
from mmovar.errors import InputError
from mmovar.store.records import read_results
from mmovar.training.testing import run_test
from mmovar.training.training import train, use_mixed_precision
from tests.runs import assert_same_bits, demo_config, train_demo

TOOLS = Path(mmaction.__file__).parent / '.mim/tools'


@pytest.fixture
def script(demo_data, tmp_path, monkeypatch):
    """Run a script on a small config, whose work directory is ``stock``."""
    monkeypatch.setenv('LOCAL_RANK', '0')

    def run(name, *arguments, method='simva', **options):
        demo_config(demo_data, tmp_path / 'stock', method, **options).dump(tmp_path / 'small.py')
        monkeypatch.setattr(sys, 'argv', [name, str(tmp_path / 'small.py'), *map(str, arguments)])
        runpy.run_path(str(TOOLS / name), run_name='__main__')
        return tmp_path / 'stock'

    return run


@pytest.fixture(scope='module')
def trained(demo_data, tmp_path_factory):
    train_demo(demo_data, folder := tmp_path_factory.mktemp('trained'))
    return folder / 'epoch_1.pth'


def test_without_flags_it_trains_as_ours_does(script, trained):
    assert_same_bits(script('train.py') / 'epoch_1.pth', trained)


def test_seed_amp_and_deterministic_do_what_ours_do(script, demo_data, tmp_path, monkeypatch):
    switched = []
    monkeypatch.setattr(torch, 'use_deterministic_algorithms', switched.append)
    for name in ('benchmark', 'deterministic'):
        monkeypatch.setattr(torch.backends.cudnn, name, False)
    monkeypatch.setenv('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
    stock = script('train.py', '--seed', 7, '--amp', '--deterministic') / 'epoch_1.pth'
    assert switched == [True] and read_checkpoint(stock).meta['seed'] == 7
    use_mixed_precision(config := demo_config(demo_data, tmp_path / 'ours', randomness__seed=7))
    train(config)
    assert_same_bits(stock, tmp_path / 'ours/epoch_1.pth')


@pytest.mark.parametrize(('batch', 'rate'), [(4, 2e-4), (12, 6e-4)])
def test_the_rate_scales_with_the_total_batch_and_not_with_accumulation(script, batch, rate):
    options = ['--cfg-options', f'train_cfg.total_batch={batch}']
    file = script('train.py', '--auto-scale-lr', *options) / 'epoch_1.pth'
    groups = torch.load(file, weights_only=True)['optimizer']['param_groups']
    assert [groups[n]['initial_lr'] for n in (0, 2)] == pytest.approx([15 * rate, rate])


def test_a_run_resumes(script, trained):
    folder = script('train.py', '--resume', trained, train_cfg__max_epochs=2)
    assert [file.name for file in folder.glob('*.pth')] == ['epoch_2.pth']


@pytest.mark.filterwarnings('ignore:Environment variable TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD')
def test_files_of_mmengines_own_hook_resume_and_are_tested(script, tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')  # They hold objects.
    monkeypatch.setattr(Config, 'pretty_text', _QuicklyPrintedConfig.pretty_text)
    hook = dict(default_hooks__checkpoint=dict(type='CheckpointHook', _delete_=True))
    first = script('train.py', **hook) / 'epoch_1.pth'
    last = script('train.py', '--resume', first, train_cfg__max_epochs=2, **hook) / 'epoch_2.pth'
    assert torch.load(last)['meta']['iter'] == 12
    script('test.py', last, '--dump', dump := tmp_path / 'scores.pkl', **hook)
    assert len(logits(dump)) == 5


def test_start_from_is_followed(script, trained):
    still = dict(optim_wrapper__optimizer__lr=0, optim_wrapper__paramwise_cfg__new_lr=0)
    folder = script('train.py', '--cfg-options', f'start_from={trained}', **still)
    assert_same_bits(folder / 'epoch_1.pth', trained)


def test_stored_features_are_used(script, empty_store):
    script('train.py', model__backbone__frozen=True, stored_features=dict(views=1))
    assert any(empty_store.rglob('*'))


def logits(dump):
    return torch.cat([each['view_logits'][:, :2] for each in pickle.loads(dump.read_bytes())])


def test_test_weights_are_followed(script, trained, demo_data, tmp_path):
    clip = dict(model__clip__weights=str(trained))
    train_demo(demo_data, run := tmp_path / 'b', train_cfg__max_epochs=2, **clip)
    recipe = dict(clip, test_weights=dict(average_from=1, beta=0.5))
    folder = script('test.py', run, '--dump', tmp_path / 'stock.pkl', **recipe)
    assert (read_results(folder)['beta'], len(read_results(folder)['checkpoints'])) == (0.5, 2)
    run_test(demo_config(demo_data, tmp_path, **recipe), [run], str(tmp_path / 'ours.pkl'))
    assert torch.equal(logits(tmp_path / 'stock.pkl'), logits(tmp_path / 'ours.pkl'))


def test_an_empty_checkpoint_stands_for_frozen_clip(script):
    assert read_results(script('test.py', '', method='clip'))['checkpoints'] == []


def test_eval_metric_gives_the_tests_figures_from_its_dump(script, trained, tmp_path, monkeypatch):
    printed = []
    monkeypatch.setattr('rich.print', printed.append)
    folder = script('test.py', trained, '--dump', dump := tmp_path / 'scores.pkl')
    script('analysis_tools/eval_metric.py', dump)
    assert printed == [read_results(folder)['metrics']]
    assert b'mmovar' not in dump.read_bytes()

    dump.write_bytes(pickle.dumps(pickle.loads(dump.read_bytes())[1:]))
    with pytest.raises(InputError, match='which lists were tested'):
        script('analysis_tools/eval_metric.py', dump)


def test_show_dir_draws_each_video_with_its_prediction(script, trained, tmp_path):
    dump, shown = tmp_path / 'scores.pkl', tmp_path / 'shown'
    script('test.py', trained, '--show-dir', shown, '--interval', 2, '--dump', dump)
    records, names = pickle.loads(dump.read_bytes()), ['jump', 'run', 'sit', 'dive', 'wave']
    assert sorted(file.name for file in shown.iterdir()) == ['0_0.png', '2_0.png', '4_0.png']
    for number in (0, 2, 4):
        with Image.open(shown / f'{number}_0.png') as picture:
            assert picture.text['Title'].startswith(names[records[number]['pred_label']])
            assert picture.text['Title'].endswith(f'labelled {names[number]}')


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('train.py --diff-rank-seed', 'Leave out diff_rank_seed'),
        ('train.py --cfg-options num_frame=2', 'Did you mean num_frames'),
        ('analysis_tools/get_flops.py', 'mmovar benchmark'),
        ('misc/clip_feature_extraction.py CHECKPOINT out', 'needs a cls_head'),
        ('visualizations/vis_cam.py CHECKPOINT a.mp4', 'mmovar explain'),
        ('visualizations/vis_scheduler.py', 'rates follow steps'),
        ('test.py CHECKPOINT --show', 'opens no window'),
        ('test.py CHECKPOINT --cfg-options num_frames=2', 'other_settings=True'),
    ],
)
def test_what_cannot_work_stops_with_the_reason(script, trained, arguments, message):
    with pytest.raises(InputError, match=message):
        script(*(trained if word == 'CHECKPOINT' else word for word in arguments.split()))


def test_other_settings_can_be_asked_for(script, trained):
    folder = script('test.py', trained, '--cfg-options', 'num_frames=2', 'other_settings=True')
    assert 'num_frames' in read_results(folder)['changed_since_training'][0]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(start_from='other.pth', load_from=None), 'would ignore start_from'),
        (dict(stored_features=dict(views=0)), 'would ignore stored_features'),
        (dict(test_weights=dict(beta=0.5)), 'would ignore test_weights'),
        (dict(model__data_preprocessor=dict(mean=[0, 0, 0])), 'other settings'),
    ],
)
def test_a_plain_runner_stops_at_what_it_would_ignore(options, message, trained, demo_data):
    config = demo_config(demo_data, trained.parent, **dict(load_from=str(trained)) | options)
    with pytest.raises(InputError, match=message):
        Runner.from_cfg(config).test()
