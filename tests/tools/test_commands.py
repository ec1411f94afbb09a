import sys

import pytest
from mmengine.hooks import Hook

from mmovar.checkpoints.files import read_checkpoint
from mmovar.cli import main
from mmovar.config.loading import load_config
from mmovar.store.records import read_results
from mmovar.training.training import train
from tests.runs import run
from tests.stand_ins import stand_in_benchmark
from tests.tiny import as_arguments, small_checkpoint, small_sizes, write_class_folders


def test_a_base_to_novel_config_reports_all_three_figures_in_one_run(tmp_path):
    config = 'configs/simva/hmdb51_b2n.py'
    stand_in_benchmark('hmdb51', tmp_path / 'hmdb51')
    options = as_arguments(small_sizes(config) | dict(data_root=tmp_path))
    checkpoint = small_checkpoint(config, tmp_path / 'model.pth')
    log = run(
        sys.executable,
        'tools/test.py',
        config,
        checkpoint,
        '--amp',
        '--work-dir',
        tmp_path,
        *options,
    )
    assert all(f'hmdb51/{figure}: ' in log for figure in ('base', 'novel', 'hm'))
    results = read_results(tmp_path)
    assert [len(subset['list_sha256']) for subset in results['subsets']] == [64, 64]
    assert results['config']['model']['head']['type'] == 'mmovar.VolumeHead'
    assert results['versions'].keys() >= {'mmovar', 'torch'}


@pytest.fixture
def custom(tmp_path):
    videos = write_class_folders(tmp_path / 'my videos', ['high five', 'ApplyLipstick'], videos=6)
    assert main(['split', str(videos)]) == 0
    options = {'data_root': str(videos), 'work_dir': str(tmp_path / 'run'), 'log_level': 'WARNING'}
    return small_sizes('simva/custom') | options | {'train_cfg.max_epochs': 3, 'flip': False}


def test_the_custom_recipe_tests_its_best_checkpoint(custom, tmp_path):
    class Scripted(Hook):
        def after_val_epoch(self, runner, metrics):
            metrics['mean_class'] = [10, 90, 50, 70][runner.epoch - 1]

    train(load_config('simva/custom', custom | dict(custom_hooks=[dict(type=Scripted)])))
    # A resumed run remembers the best score.
    custom |= {'train_cfg.max_epochs': 4}
    train(
        load_config('simva/custom', custom | dict(custom_hooks=[dict(type=Scripted)], resume=True))
    )
    best = tmp_path / 'run/best.pth'
    assert read_checkpoint(best).meta['epoch'] == 2
    assert main(['test', 'simva/custom', str(best.parent), *as_arguments(custom)]) == 0
    results = read_results(best.parent)
    assert results['checkpoints'] == [str(best)]
    assert results['subsets'][0]['per_class'].keys() == {'high five', 'ApplyLipstick'}


def test_the_flags_reach_the_runner(custom, tmp_path):
    flags = ['--amp', '--seed', '5', '--no-validate', '--resume']
    assert main(['train', 'simva/custom', *flags, *as_arguments(custom)]) == 0
    assert read_checkpoint(tmp_path / 'run/epoch_3.pth').meta['seed'] == 5
    assert load_config(tmp_path / 'run/custom.py').optim_wrapper.on_cpu
    assert not (tmp_path / 'run/best.pth').exists()


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['train', 'simva/k700'], 'no config at'),
        (['train', 'clip/zs'], 'nothing to train'),
        (['train', 'simva/demo', '--cfg-options', 'seed'], 'takes KEY=VALUE'),
        (['train', 'simva/demo', '--cfg-options', 'num_frame=2'], 'Did you mean num_frames?'),
        (['train', 'simva/demo', '--resume', '.'], 'is a folder'),
        (['test', 'clip/demo', '--cfg-options', 'model.clip.weight=a'], 'mean model.clip.weights?'),
        (['test', 'clip/demo', '--cfg-options', 'test_weights.betta=0'], 'mean test_weights.beta?'),
        (['test', 'simva/demo', '--seed', '1', 'nowhere.pth'], 'no checkpoint at'),
        (['test', 'clip/demo', '--dump', 'out.json'], 'must end in .pkl'),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
