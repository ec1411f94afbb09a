import os
import subprocess
import sys
from importlib import import_module

import pytest

from mmovar.cli import GROUPS, main


def test_the_help_lists_each_command_under_its_purpose(capsys):
    with pytest.raises(SystemExit):
        main(['--help'])
    sections = [part.splitlines() for part in capsys.readouterr().out.split('\n\n')]
    listed = {lines[0]: tuple(line.split()[0] for line in lines[1:]) for lines in sections}
    assert {title: listed[f'{title}:'] for title in GROUPS} == GROUPS


def test_ctrl_c_is_one_line(monkeypatch, capsys):
    def interrupted(arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(import_module('mmovar.cli.doctor'), 'run', interrupted)
    assert main(['doctor']) == 130
    assert capsys.readouterr().err.split() == ['Interrupted.']


def test_a_reader_that_has_left_is_no_error(demo_data, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = ['split', demo_data / 'shapes/train', '--out', tmp_path]
    result = subprocess.run(
        [sys.executable, '-m', 'mmovar', *command], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b'')
