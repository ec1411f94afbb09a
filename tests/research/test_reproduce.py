"""Planning, bookkeeping and printing, with tools that only write their files."""

import csv
import io
import json
import lzma
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mmovar.cli import main
from mmovar.research.reproduction import running
from tests.stand_ins import stand_in_benchmark

# Averaging these draws' own harmonic means would give 36.4.
BASE_AND_NOVEL = {'1': (90, 10), '2': (30, 90), '3': (60, 38)}
SPLITS = dict(hmdb51=40, ucf101=70, k600=61)
SAMPLES = Path(__file__).parent.parent / 'samples'
ON_SSV2 = '--datasets ssv2 --draws 1'
UNCHANGED = [
    'simva --table 3 --rows clip vifi-clip',
    'mlkd-clip --table 3 --rows vifi-clip',
    'mlkd-clip --table 6 --rows aim aim-mlkd',
]
FROZEN_TABLE = 'its token table is frozen', 'model.text_encoder.train_tokens=False'
REVISED = [
    ('mlkd-clip --table 3 --rows froster', *FROZEN_TABLE),
    ('mlkd-clip --table 4 --rows fusion', *FROZEN_TABLE),
    ('mlkd-clip --table 3 --rows open-vclip', 'it reads bare names', 'prompts=name'),
]


class Tools:
    def __init__(self):
        self.calls = []
        self.failing = None

    def __call__(self, command):
        self.calls.append(command)
        tool, folder = command[command.index('mmovar') + 1], self.folder(command)
        options = dict(word.split('=', 1) for word in command if '=' in word)
        if tool == 'train':
            (folder / 'epoch_1.pth').touch()
        elif self.failing != 'test':
            content = self.results(folder.name.split('_')[1], options)
            (folder / 'results.json').write_text(json.dumps(content))
        return 3 if tool == self.failing else 0

    def folder(self, command):
        return Path(command[command.index('--work-dir') + 1])

    def results(self, dataset, options):
        base, novel = BASE_AND_NOVEL[options.get('draw', '1')]
        top1 = SPLITS.get(dataset, 0) + int(options.get('randomness.seed', 0))
        figures = dict(base=base, novel=novel, top1=top1, top1_std=1.5, top5=99, top5_std=0.0)
        subsets = [dict(name='base', listed=10, scored=9), dict(name='novel', listed=7, scored=7)]
        metrics = {f'{dataset}/{name}': value for name, value in figures.items()}
        return dict(format=1, metrics=metrics, subsets=subsets)

    def take(self):
        calls, self.calls = self.calls, []
        return [call[call.index('mmovar') + 1] + '+' * ('--resume' in call) for call in calls]


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.setattr(running, 'execute', fake := Tools())
    monkeypatch.setattr(running, 'is_prepared', lambda *data: True)
    return fake


@pytest.fixture
def reproduce(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        assert main(['reproduce', *line.split(), *more]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def lines_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def commands_of(script):
    return [words for line in script.splitlines() if (words := shlex.split(line, comments=True))]


ONE_RUN = 'simva --table 6 --rows 64 --datasets hmdb51'


def test_the_harmonic_mean_comes_after_the_mean_over_draws(tools, reproduce):
    text = reproduce('mlkd-clip --table 4 --rows fusion --datasets ucf101 --format csv')
    keys = ('figure', 'paper', 'mmovar', 'scored', 'listed', 'runs')
    assert [[line[key] for key in keys] for line in lines_of(text)] == [
        ['base', '96.3', '60.0', '9', '10', '3'],
        ['novel', '83.6', '46.0', '7', '7', '3'],
        ['hm', '89.5', '52.08', '16', '17', '3'],
    ]


def test_markdown_has_the_papers_figures_ours_and_the_videos(tools, reproduce):
    text = reproduce('simva --table 1 --rows simva moted --seeds 0 4 4')
    rows = [[c.strip() for c in line.split('|')[1:-1]] for line in text.split('\n') if '|' in line]
    assert rows[2:] == [
        ['MoTED', 'paper, quoted', '58.2 ± 1.1', '78.3 ± 0.6', '69.9 ± 0.5', '-', '68.8'],
        ['SimVA', 'paper', '62.2 ± 0.2', '86.2 ± 0.4', '76.5 ± 0.9', '94.9 ± 0.2', '75.0'],
        ['', 'mmovar', '42.0 ± 1.5', '72.0 ± 1.5', '63.0 ± 1.5', '99.0 ± 0.0', '59.0'],
        ['', 'scored/listed', '16/17', '16/17', '16/17', '16/17', '48/51'],
    ]


def test_rows_tables_and_data_sets_share_a_training(tools, reproduce):
    reproduce('simva --table 1 --rows simva simva-wse --datasets hmdb51')
    assert ['test_weights.beta=0.8' in call for call in tools.calls] == [False, False, True]
    assert tools.take() == ['train', 'test', 'test']
    reproduce('simva --table 5 --rows g')
    assert tools.take() == ['test', 'test']
    reproduce('simva --table 8 --rows simva-16')
    assert tools.take() == []


def test_frozen_clip_is_tested_once_and_gets_no_training_options(tools, reproduce):
    line = 'simva --table 2 --rows clip --datasets ssv2 --seeds 1 2'
    reproduce(f'{line} --cfg-options train_dataloader.batch_size=1 num_frames=4')
    (call,) = tools.calls
    assert call[-2:] == ['--cfg-options', 'num_frames=4']


def test_vifi_clip_has_16_frames_only_beside_simva(tools, reproduce):
    for paper in ('simva', 'mlkd-clip'):
        reproduce(f'{paper} --table 3 --rows vifi-clip --datasets ssv2 --draws 2')
    assert ['num_frames=16' in call for call in tools.calls] == [True, True, False, False]


@pytest.mark.parametrize(('failing', 'then'), [('train', ['train+', 'test']), ('test', ['test'])])
def test_a_failure_stops_the_table_and_the_next_call_goes_on(tools, reproduce, failing, then):
    tools.failing = failing
    assert f'mmovar {failing} ended with status 3' in reproduce(ONE_RUN, status=1)
    assert tools.take()[-1] == failing
    tools.failing = None
    reproduce(f'{ONE_RUN} --gpus 2 --cfg-options train_dataloader.batch_size=1')
    assert tools.take() == then


@pytest.mark.parametrize(
    ('change', 'named'),
    [
        ('--cfg-options train_cfg.max_epochs=1', 'train_cfg.max_epochs was 5 and is now 1'),
        ('--cfg-options test_weights.beta=0.5', 'test_weights.beta was None and is now 0.5'),
        ('--data-root elsewhere', "data_root was 'data' and is now 'elsewhere'"),
        ('--datasets ucf101 --dry-run --cfg-options flip=False', 'pipeline.2.probability was 0.5'),
    ],
)
def test_results_made_with_other_options_are_refused_and_kept(tools, reproduce, change, named):
    first = reproduce(ONE_RUN)
    tools.take()
    assert named in reproduce(f'{ONE_RUN} {change}', status=1)
    assert reproduce(ONE_RUN) == first
    assert tools.take() == []


@pytest.fixture
def released_runs(tmp_path):
    """Lay out the records that the first release wrote, with the files of finished runs."""
    records = json.loads(lzma.decompress((SAMPLES / 'reproduce_1.json.xz').read_bytes()))
    for name, record in records.items():
        folder = tmp_path / 'work_dirs/reproduce' / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / 'reproduce.json').write_text(json.dumps(record))
        if folder.name.startswith('test_'):
            (folder / 'results.json').write_text(json.dumps(Tools().results('ssv2', {})))
        else:
            (folder / 'epoch_1.pth').touch()
    return tmp_path / 'work_dirs/reproduce'


@pytest.mark.parametrize('row', UNCHANGED)
def test_a_released_run_whose_recipe_is_unchanged_is_reused(tools, reproduce, released_runs, row):
    assert 'outdated' not in reproduce(f'{row} {ON_SSV2}')
    assert tools.take() == []


@pytest.mark.parametrize(('row', 'lack', 'undoing'), REVISED)
def test_a_released_run_keeps_its_outdated_recipe_and_says_so(
    tools, reproduce, released_runs, row, lack, undoing
):
    line = f'{row} {ON_SSV2}'
    assert f'on ssv2 ({lack}' in reproduce(line)
    assert f'has an outdated recipe: {lack}' in reproduce(f'{line} --dry-run')
    assert tools.take() == []

    for results in released_runs.rglob('results.json'):
        results.unlink()
    for record in released_runs.rglob('reproduce.json'):
        record.write_text(record.read_text().replace('"finished": true', '"finished": false'))
    assert lack in reproduce(line)
    assert all(undoing in call for call in tools.calls)
    assert tools.take() == ['train+', 'test']
    assert lack in reproduce(line)

    shutil.rmtree(released_runs)
    assert 'outdated' not in reproduce(line)
    assert not any(undoing in call for call in tools.calls)
    assert tools.take() == ['train', 'test']


def test_a_released_simva_test_is_outdated_and_its_training_is_not(tools, reproduce, tmp_path):
    reproduce(ONE_RUN)
    tools.take()
    (file,) = tmp_path.rglob('test_hmdb51/reproduce.json')
    record = json.loads(file.read_text())
    del record['settings']['test_evaluator.top_classes']
    del record['settings']['model.head.predict_with']
    file.write_text(json.dumps(record))
    table = reproduce(ONE_RUN)
    assert 'the volume predicts alone' in table and 'all classes compete, not the top 100' in table
    assert tools.take() == []
    shutil.rmtree(file.parent)
    assert 'all classes compete' not in reproduce(ONE_RUN)
    assert tools.take() == ['test']


def test_a_released_simva_training_serves_todays_test(tools, reproduce, released_runs):
    line = f'simva --table 3 --rows simva {ON_SSV2}'
    assert 'the volume predicts alone' in reproduce(line)
    for folder in list(released_runs.rglob('test_*')):
        shutil.rmtree(folder)
    table = reproduce(line)
    assert 'the volume predicts alone' not in table and 'its patches are the last tokens' in table
    assert tools.take() == ['test']


def test_ctrl_c_waits_for_the_run_to_save(tmp_path, monkeypatch, reproduce):
    saved = tmp_path / 'saved'
    run = f'sleep 0.3; kill -INT {os.getpid()}; sleep 1; touch {shlex.quote(str(saved))}'
    monkeypatch.setattr(running, 'is_prepared', lambda *data: True)
    monkeypatch.setattr(running.Job, 'command', lambda job: ['sh', '-c', run])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert reproduce(ONE_RUN, status=130).endswith('Interrupted.\n')
    finally:
        signal.signal(signal.SIGINT, previous)
    assert saved.exists()


def test_results_made_with_other_videos_are_refused(tools, reproduce, tmp_path):
    stand_in_benchmark('hmdb51', tmp_path / 'data/hmdb51')
    assert reproduce(ONE_RUN) == reproduce(ONE_RUN)
    for video in (tmp_path / 'data/hmdb51').rglob('*.avi'):
        video.write_bytes(b'another')
    assert 'made with other videos in hmdb51/' in reproduce(ONE_RUN, status=1)


def test_a_misspelt_option_is_refused_before_any_run(tools, reproduce):
    refusal = reproduce(f'{ONE_RUN} --cfg-options test_dataloader.batchsize=2', status=1)
    assert 'Did you mean test_dataloader.batch_size?' in refusal
    assert tools.take() == []


def test_as_published_runs_beside_the_default(tools, reproduce):
    reproduce(ONE_RUN)
    assert 'as published by froster' in reproduce(f'{ONE_RUN} --as-published froster')
    assert ['as_published=froster' in call for call in tools.calls] == [False, False, True, True]


def test_finished_tests_need_neither_checkpoints_nor_data(tools, reproduce, monkeypatch):
    first = reproduce(ONE_RUN)
    next(Path().rglob('*.pth')).unlink()
    monkeypatch.setattr(running, 'is_prepared', lambda *data: False)
    assert reproduce(ONE_RUN) == first
    assert tools.take() == ['train', 'test']
    assert commands_of(reproduce(f'{ONE_RUN} --dry-run')) == []


@pytest.mark.parametrize(
    ('text', 'message'), [(None, 'no reproduce.json'), ('{', 'damaged'), ('{"format": 2}', 'newer')]
)
def test_a_folder_of_unknown_origin_is_refused(tools, reproduce, text, message):
    reproduce(ONE_RUN)
    record = next(Path().rglob('test_hmdb51/reproduce.json'))
    record.write_text(text) if text else record.unlink()
    assert message in reproduce(ONE_RUN, status=1)


def test_users_text_stays_text(tools, reproduce):
    options = ['--cfg-options', r'experiment_name==a_b|<i>&50%\x{']
    assert r'experiment\_name==a\_b\|\<i\>\&50%\\x{' in reproduce(ONE_RUN, *options)
    latex = reproduce(f'{ONE_RUN} --format latex', *options)
    assert r'a\_b\textbar{}\textless{}i\textgreater{}\&50\%\textbackslash{}x\{' in latex
    assert r'64 channels & paper & 62.2 $\pm$ 0.2 \\' in latex
    (line,) = lines_of(reproduce(f'{ONE_RUN} --format csv', *options))
    assert line['conditions'].endswith(options[-1])
    assert not any(cell.startswith(('=', '+', '-', '@')) for cell in line.values())


def test_a_dry_run_is_a_script_and_writes_nothing(reproduce, tmp_path):
    script = reproduce(f'{ONE_RUN} --dry-run --gpus 4 --data-root d$x', '--work-dir', "it's here")
    k400, hmdb51, train, test = commands_of(script)
    assert k400 == ['mmovar', 'prepare', 'k400', '--root', 'd$x/k400']
    assert hmdb51[-1] == 'd$x/hmdb51'
    assert train[:3] == [sys.executable, '-m', 'torch.distributed.run']
    assert '--nproc-per-node=4' in train
    assert test[test.index('simva/k400_zs') + 1] == f"{tmp_path}/it's here/simva/k400_zs/seed0"
    assert 'configs/simva/k400_zs.py' in script
    assert not any(tmp_path.iterdir())


def test_a_dry_run_needs_no_pytorch(tmp_path):
    code = (
        'import sys; from mmovar.cli import main; '
        "sys.exit(main('reproduce simva --table 10 --dry-run'.split()) or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, '-c', code], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('', 'mmovar prepare k400 --root data/k400'),
        ('--rows 65', "no row '65'. It has 32, 64, 128"),
        ('--datasets ssv2', 'It has hmdb51, ucf101, k600'),
        ('--shots 2', 'It has none'),
        ('--draws 1', 'no --draws'),
        ('--gpus 0', '1 or more'),
        ('--seeds -1', 'from 0'),
        ('--cfg-options randomness.seed=1', 'Use --seeds'),
    ],
)
def test_bad_requests_start_nothing(reproduce, tmp_path, arguments, message):
    assert message in reproduce(f'{ONE_RUN} {arguments}', status=1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize('root', ['my data', 'a,b', '2024'])
def test_a_data_root_is_never_misread(reproduce, capsys, root):
    assert main(['reproduce', *ONE_RUN.split(), '--dry-run', '--data-root', root]) == 0
    assert commands_of(capsys.readouterr().out)[0][-1] == f'{root}/k400'
