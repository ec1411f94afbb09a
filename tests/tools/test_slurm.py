"""The Slurm launchers, against an ``srun`` that prints what it was given."""

import os
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / 'tools'


@pytest.fixture
def launch(tmp_path):
    srun = tmp_path / 'srun'
    srun.write_text('#!/bin/sh\nprintf "%s\\n" "$MASTER_PORT" "$@"\nexit "${STATUS:-0}"\n')
    srun.chmod(0o755)

    def run(script, *arguments, **variables):
        environment = dict(PATH=f'{tmp_path}:{os.environ["PATH"]}', PYTHON='my python', **variables)
        command = [TOOLS / script, *arguments]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize('tool', ['train', 'test'])
def test_arguments_reach_the_tool_unchanged(launch, tool):
    arguments = ['my config.py', '--work-dir', '$HOME *', '--cfg-options', 'a=[1, 2]']
    assert launch(f'slurm_{tool}.sh', 'gpu', 'my job', *arguments).stdout.splitlines() == [
        '29500',
        *('--partition=gpu', '--job-name=my job', '--gres=gpu:4', '--ntasks=4'),
        *('--ntasks-per-node=4', '--cpus-per-task=5', '--kill-on-bad-exit=1'),
        *(['--signal=TERM@120'] if tool == 'train' else []),
        *('my python', '-u', f'{TOOLS}/{tool}.py', *arguments, '--launcher', 'slurm'),
    ]


@pytest.mark.parametrize(
    ('variables', 'expected'),
    [
        (dict(GPUS='2'), {'--gres=gpu:2', '--ntasks=2', '--ntasks-per-node=2'}),
        (dict(GPUS='16'), {'--gres=gpu:8', '--ntasks=16', '--ntasks-per-node=8'}),
        (dict(GPUS='8', GPUS_PER_NODE='4'), {'--gres=gpu:4', '--ntasks=8', '--ntasks-per-node=4'}),
        (dict(CPUS_PER_TASK='9', PORT='1234'), {'--cpus-per-task=9', '1234'}),
        (dict(SRUN_ARGS='--time=5 --nodelist=n[1-2]'), {'--time=5', '--nodelist=n[1-2]'}),
    ],
)
def test_variables_size_the_job(launch, variables, expected):
    printed = launch('slurm_train.sh', 'gpu', 'job', 'config.py', **variables).stdout
    assert expected <= set(printed.splitlines())


@pytest.mark.parametrize('script', ['slurm_train.sh', 'slurm_test.sh'])
def test_exit_status(launch, script):
    assert launch(script, 'gpu', 'job', 'config.py', STATUS='7').returncode == 7
    refused = launch(script, 'gpu', 'job')
    assert (refused.returncode, refused.stdout) == (2, '')
    assert 'usage:' in refused.stderr
