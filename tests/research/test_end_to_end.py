"""Each setting through the real tools, with small models on stand-in videos."""

import csv
import io
import json
from statistics import fmean, pstdev

import pytest

from mmovar.cli import main
from mmovar.research.reproduction import running
from tests.stand_ins import stand_in_benchmark
from tests.tiny import as_arguments, small_sizes


@pytest.fixture(scope='module')
def data_root(tmp_path_factory):
    root = tmp_path_factory.mktemp('data')
    for benchmark in ('hmdb51', 'k400'):
        stand_in_benchmark(benchmark, root / benchmark, videos=2)
    return root


@pytest.fixture
def in_process(monkeypatch):
    calls = []

    def execute(command):
        calls.append(command)
        return main(command[3:])

    monkeypatch.setattr(running, 'execute', execute)
    return calls


@pytest.fixture
def reproduce(data_root, tmp_path, capfd):
    def run(line, config, status=0, **options):
        arguments = ['reproduce', *line.split(), '--datasets', 'hmdb51', '--format', 'csv']
        arguments += ['--data-root', str(data_root), '--work-dir', str(tmp_path)]
        short = {'prompts': 'name'}
        assert main(arguments + as_arguments(small_sizes(config) | short | options)) == status
        return capfd.readouterr().out

    return run


def table_in(text):
    """Read the table from below the logs, which share stdout when the tools run in this process."""
    return list(csv.DictReader(io.StringIO(text[text.index('table,method') :])))


def results_in(folder):
    return [json.loads(path.read_bytes()) for path in sorted(folder.rglob('results.json'))]


def test_zero_shot_with_and_without_ensembling(reproduce, in_process, tmp_path):
    lines = table_in(reproduce('simva --table 1 --rows simva simva-wse --seeds 3', 'simva/k400_zs'))
    assert [call[3] for call in in_process] == ['train', 'test', 'test']
    results = results_in(tmp_path)
    assert [(result['beta'], result['seed']) for result in results] == [(None, 3), (0.8, 3)]
    for line, result in zip(lines, results, strict=True):
        splits = [subset['top1'] for subset in result['subsets']]
        assert float(line['mmovar']) == round(fmean(splits), 2)
        assert float(line['mmovar_std']) == round(pstdev(splits), 2)
        assert (line['scored'], line['listed']) == ('24', '24')


def test_few_shot_resumes_after_an_interruption(reproduce, in_process, tmp_path, monkeypatch):
    from mmovar.errors import TrainingError
    from mmovar.training.engine.checkpoint_hook import CheckpointHook

    def stop_in_second_epoch(hook, runner):
        if runner.epoch == 1:
            raise TrainingError('Interrupted.')

    line, options = 'simva --table 2 --rows simva --shots 4', {'train_cfg.max_epochs': 2}
    with monkeypatch.context() as patch:
        patch.setattr(CheckpointHook, 'before_train_epoch', stop_in_second_epoch)
        reproduce(line, 'simva/hmdb51_fs', status=1, **options)
    (first_epoch,) = tmp_path.rglob('*.pth')
    written = first_epoch.stat().st_mtime_ns
    (row,) = table_in(reproduce(line, 'simva/hmdb51_fs', **options))
    (result,) = results_in(tmp_path)
    assert first_epoch.stat().st_mtime_ns == written
    assert result['checkpoints'] == [str(first_epoch.with_name('epoch_2.pth'))]
    assert result['config']['train_dataloader']['dataset']['shots'] == 4
    assert (row['paper'], float(row['mmovar'])) == ('64.0', result['metrics']['hmdb51/top1'])


def test_base_to_novel_over_draws(reproduce, in_process, tmp_path):
    line = 'mlkd-clip --table 3 --rows mlkd-clip --draws 1 3 --as-published froster'
    base, novel, _ = table_in(reproduce(line, 'mlkd_clip/hmdb51_b2n'))
    results = results_in(tmp_path)
    assert [each['config']['train_dataloader']['dataset']['draw'] for each in results] == [1, 3]
    assert [each['as_published'] for each in results] == ['froster', 'froster']
    for row in (base, novel):
        expected = fmean(each['metrics'][f'hmdb51/{row["figure"]}'] for each in results)
        assert (float(row['mmovar']), row['scored'], row['runs']) == (expected, '4', '2')


def test_real_processes_on_two_ranks_leave_stdout_to_the_table(reproduce, tmp_path, monkeypatch):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '')
    text = reproduce('simva --table 3 --rows clip --gpus 2', 'clip/hmdb51_b2n')
    assert text.startswith('table,method')
    assert [line['scored'] for line in table_in(text)] == ['4', '4', '8']
    assert results_in(tmp_path)[0]['config']['launcher'] == 'pytorch'
