"""Two CPU ranks over gloo, through the real launchers."""

import json
import pickle
import re
import sys

import pytest
import torch

from mmovar.cli import main
from mmovar.research.demo.methods import TITLES
from mmovar.store.records import read_results
from tests.runs import ROOT, WHOLE_STEP, assert_same_bits, first_moments, run, train_demo, weights
from tests.stand_ins import stand_in_benchmark
from tests.tiny import as_arguments, small_sizes

RECIPE = 'configs/simva/k400_zs.py'


def test_the_zero_shot_recipe_gives_the_same_on_two_ranks_as_on_one(tmp_path):
    for benchmark in ('k400', 'hmdb51', 'ucf101', 'k600'):
        stand_in_benchmark(benchmark, tmp_path / benchmark, classes=3 if benchmark == 'k600' else 2)
    # One step of five clips, which two ranks can't share evenly.
    sizes = small_sizes(RECIPE) | {'train_cfg.total_batch': 5, 'data_root': tmp_path}
    one, two = tmp_path / 'one', tmp_path / 'two'

    def arguments(folder):
        return ['--work-dir', str(folder), '--seed', '3', *as_arguments(sizes)]

    assert main(['train', str(ROOT / RECIPE), *arguments(one)]) == 0
    log = run('tools/dist_train.sh', RECIPE, 2, *arguments(two))
    assert all(f'{figure}: ' in log for figure in ('volume_acc', 'global_acc', 'prior_recall'))
    assert 'back end on cpu is' in log
    gradients = first_moments(two / 'epoch_1.pth')
    torch.testing.assert_close(gradients, first_moments(one / 'epoch_1.pth'), rtol=1e-3, atol=2e-5)
    untrained = [name for name in weights(two / 'epoch_1.pth') if re.search('token_e|reads_', name)]
    assert len(untrained) == 2
    assert len(gradients) == len(weights(two / 'epoch_1.pth')) - len(untrained)

    def dumping(folder):
        return ['--dump', f'{folder}/dump.pkl', *arguments(folder)]

    assert main(['test', str(ROOT / RECIPE), str(two), *dumping(one)]) == 0
    run('tools/dist_test.sh', RECIPE, two / 'epoch_1.pth', 2, *dumping(two))
    figures = read_results(two)['metrics']
    assert figures == read_results(one)['metrics']
    assert {'hmdb51/top1', 'ucf101/top1_std', 'k600/top5', 'k600/split3/scored'} <= figures.keys()
    alone, shared = (pickle.loads((folder / 'dump.pkl').read_bytes()) for folder in (one, two))
    assert len({record['filename'] for record in shared}) == len(shared)
    for first, second in zip(alone, shared, strict=True):
        torch.testing.assert_close(first['pred_score'], second['pred_score'])


@pytest.fixture(scope='module')
def ranks(demo_data, tmp_path_factory):
    """Where two ranks, started only once, have run all of ``on_two_ranks.py``."""
    folder = tmp_path_factory.mktemp('ranks')
    launcher = [sys.executable, '-m', 'torch.distributed.run', '--standalone', '--nproc-per-node=2']
    run(*launcher, '--local-addr=127.0.0.1', 'tests/tools/on_two_ranks.py', demo_data, folder)
    return folder


@pytest.mark.parametrize('method', [method for method in TITLES if method != 'clip'])
def test_each_method_trains_with_mixed_precision_accumulation_and_recomputation(method, ranks):
    first, second = (torch.load(ranks / f'{method}_{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(first['weights'], second['weights'], rtol=0, atol=0)
    assert first['accumulation'] == 2
    assert first['dtype'] == torch.bfloat16
    assert first['without_gradient'] == []
    assert all(weight.isfinite().all() for weight in first['weights'].values())


@pytest.mark.parametrize('batch_size', [4, 1])
def test_a_loss_over_the_whole_step_has_the_gradient_of_one_rank(
    batch_size, ranks, demo_data, tmp_path
):
    options = dict(train_cfg__total_batch=7, train_dataloader__batch_size=7)
    for method, more in WHOLE_STEP.items():
        train_demo(
            demo_data, tmp_path / method, method, optim_wrapper__clip_grad=None, **options, **more
        )
        alone = first_moments(tmp_path / method / 'epoch_1.pth')
        shared = first_moments(ranks / f'{method}_by_{batch_size}/epoch_1.pth')
        torch.testing.assert_close(shared, alone, rtol=1e-3, atol=1e-4)


def test_frozen_clip_is_tested_on_two_ranks(ranks):
    assert read_results(ranks / 'clip')['metrics']['shapes/base/scored'] == 3


def test_sigterm_to_one_rank_stops_both_and_resuming_is_exact(ranks):
    assert_same_bits(ranks / 'stopped/epoch_2.pth', ranks / 'unbroken/epoch_2.pth')


def test_all_ranks_stop_together_for_one_ranks_fault(ranks):
    for rank in (0, 1):
        stopped, unreadable, diverged = json.loads((ranks / f'endings_{rank}.json').read_text())
        assert stopped == '143'
        assert 'were unreadable' in unreadable
        assert 'not finite' in diverged
