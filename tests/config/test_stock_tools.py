"""A config means the same to MMAction2's tools as to ours."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from mmengine.config import Config

from mmovar import config_path
from mmovar.cli import main
from mmovar.config.loading import load_config
from mmovar.errors import InputError
from tests.runs import run

SHORTCUTS = dict(num_frames=8, image_size=112, flip=False, prompts='photo', as_published='froster')


def settings(config):
    return {key: value for key, value in config.to_dict().items() if key != 'work_dir'}


@pytest.fixture
def mine(tmp_path):
    lines = [f'{key} = {value!r}' for key, value in SHORTCUTS.items()]
    file = tmp_path / 'mine.py'
    file.write_text('\n'.join([f'_base_ = {config_path("simva/hmdb51_b2n.py")!r}', *lines, '']))
    return file


def test_the_flat_config_is_plain_data_that_resolves_to_itself(mine, tmp_path, capsys):
    # The shortcut would undo the first of these, if it were applied again.
    options = {'test_pipeline.0.num_frames': 2, 'data_root': 'my videos', 'draw': 3}
    words = [f'{key}={value}' for key, value in options.items()]
    assert main(['config', str(mine), '--frames', '4', '--cfg-options', *words]) == 0
    expected, variables = load_config(mine, options | dict(num_frames=4)).to_dict(), {}
    exec(text := capsys.readouterr().out, {'__builtins__': {}}, variables)
    assert variables == expected
    (flat := tmp_path / 'flat.py').write_text(text)
    assert load_config(flat).to_dict() == Config.fromfile(flat).to_dict() == expected


def test_an_object_is_not_printed_as_if_it_were_data(mine, capsys):
    mine.write_text(mine.read_text() + 'custom_hooks = [dict(type=object)]')
    assert main(['config', str(mine)]) == 1
    assert 'custom_hooks holds an object' in capsys.readouterr().err


def test_fromfile_applies_a_files_shortcuts(mine):
    assert settings(Config.fromfile(mine)) == settings(load_config(mine))


def test_so_it_does_when_only_custom_imports_bring_mmovar_in(tmp_path):
    file = tmp_path / 'alone.py'
    file.write_text(
        "custom_imports = dict(imports=['mmovar'])\nnum_frames = 8\n"
        "test_pipeline = [dict(type='mmovar.LoadClip', num_frames=16)]"
    )
    code = f'from mmengine import Config; print(Config.fromfile({str(file)!r}).test_pipeline[0])'
    assert "'num_frames': 8" in run(sys.executable, '-c', code)


def test_shortcuts_apply_as_a_stock_tools_options_and_as_attributes():
    path = config_path('simva/hmdb51_b2n.py')
    merged, assigned = Config.fromfile(path), Config.fromfile(path)
    options = SHORTCUTS | {'data_root': '/videos', 'train_pipeline.3.probability': 0}
    merged.merge_from_dict(options)
    assert settings(merged) == settings(load_config(path, options))
    assigned.update(num_frames=2)
    assert settings(assigned) == settings(load_config(path, dict(num_frames=2)))
    assigned.num_frames = 8
    assert settings(assigned) == settings(load_config(path, dict(num_frames=8)))


@pytest.mark.parametrize('line', ['shots = 4', "data_root = 'elsewhere'"])
def test_a_stock_tool_stops_at_a_shortcut_that_cannot_apply(mine, line):
    mine.write_text(mine.read_text() + line)
    with pytest.raises(InputError, match=line.split()[0]):
        Config.fromfile(mine)


def test_a_config_without_our_parts_is_left_alone():
    stock = dict(image_size=112, data_root='x', crop=dict(type='CenterCrop', crop_size=224))
    assert Config(dict(stock)).to_dict() == stock


WITH_AND_WITHOUT = """
import sys
from mmengine.config import Config

def outcome(file):
    config = Config.fromfile(file)
    config.merge_from_dict({'num_frames': 3, 'data_root': 'x', 'model.backbone.depth': 1})
    config.image_size, config['flip'] = 5, dict(sure=[dict(often=True)])
    config.update(shots=2)
    return repr(config), type(config.flip.sure[0]), 'mmaction' in sys.modules

without = [outcome(file) for file in sys.argv[1:]]
import mmovar
print(len(without), [outcome(file) for file in sys.argv[1:]] == without)
"""


def test_other_configs_load_exactly_as_without_mmovar(tmp_path):
    stock = Path(find_spec('mmaction').origin).parent / '.mim/configs'
    files = sorted(stock.glob('[!_m]*/**/*.py'))
    with_our_names = [file for file in files if '\nnum_frames =' in file.read_text()]
    lazy = tmp_path / 'lazy.py'  # MMEngine imports what it names only when that is used.
    lazy.write_text('from mmaction.absent import Net\nmodel = dict(type=Net, backbone=dict())')
    files = [*files[::20], *with_our_names[::10], lazy]
    assert with_our_names
    assert run(sys.executable, '-c', WITH_AND_WITHOUT, *files) == f'{len(files)} True\n'
