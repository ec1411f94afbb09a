import os
import subprocess
import sys
from importlib import import_module

import pytest

from mmovar.cli import GROUPS, main
from tests.predicting import rewritten
from tests.runs import run
from tests.tiny import small_checkpoint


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


def test_any_command_imports_a_part_of_ones_own(clip, tmp_path):
    (tmp_path / 'my_head.py').write_text(
        'from mmovar.models.heads import CosineHead\nfrom mmovar.registry import MODELS\n'
        "MODELS.register_module(module=type('Mine', (CosineHead,), {}))"
    )
    plain = small_checkpoint('clip/zs', tmp_path / 'plain.pth')
    rewritten(
        plain, tmp_path / 'mine.pth', lambda it: it['model']['head'].update(type='mmovar.Mine')
    )
    line = ['predict', clip, '--model', tmp_path / 'mine.pth', '--labels', 'run', 'sit']
    assert '%  run' in run(
        sys.executable, '-m', 'mmovar', *line, '--import', tmp_path / 'my_head.py'
    )
    assert main(list(map(str, line))) == 1


@pytest.mark.parametrize(
    ('name', 'message'),
    [('absent', 'No module'), ('time.py', 'Rename'), ('', 'NAME.py'), ('./a', 'NAME.py')],
)
def test_an_import_that_cannot_work_is_one_line(name, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'time.py').touch()
    monkeypatch.setattr(sys, 'path', list(sys.path))
    assert main(['features', '--import', name]) == 1
    assert message in capsys.readouterr().err
