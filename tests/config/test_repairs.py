import re
import subprocess
import sys
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from mmaction.datasets.transforms import ColorJitter
from mmaction.registry import MODELS
from mmengine.config import Config
from packaging.requirements import Requirement
from torchvision.transforms.functional import adjust_hue, to_pil_image


def python(code, cwd=None):
    return subprocess.run([sys.executable, '-c', code], capture_output=True, text=True, cwd=cwd)


def test_importing_the_package_or_asking_for_help_loads_no_heavy_library():
    result = python(
        'import sys, mmovar.cli\n'
        'try: mmovar.cli.main(["train", "--help"])\n'
        'except SystemExit: print({"torch", "mmengine", "cv2"} & set(sys.modules))'
    )
    assert result.stdout.endswith('set()\n')


def test_repairs_apply_when_mmaction_was_imported_first_as_its_own_tools_do():
    result = python(
        'import mmaction.registry, mmaction.utils.dependency, mmovar, mmaction.models\n'
        'print(mmaction.registry.MODELS.get("mmovar.CosineHead").__name__)'
    )
    assert result.stdout == 'CosineHead\n', result.stderr
    assert 'install ``mmcv``' not in result.stderr


def test_the_missing_localizer_and_the_multimodal_models_say_so_when_used():
    from mmaction.models.localizers import DRN

    with pytest.raises(ImportError, match='lacks DRN'):
        DRN()
    with pytest.raises(ImportError, match='multi-modal'):
        MODELS.build(dict(type='VindLUVQA'))


def test_a_config_can_inherit_from_mmaction(tmp_path):
    (tmp_path / 'config.py').write_text("_base_ = ['mmaction::_base_/default_runtime.py']")
    assert Config.fromfile(tmp_path / 'config.py').default_scope == 'mmaction'


@pytest.mark.parametrize('factor', [-0.1, 0.4])
def test_hue_shifts_as_torchvisions_does(factor):
    image = np.array([[[200, 30, 40], [30, 200, 90], [120, 20, 220]]], dtype=np.uint8)
    # MMAction2 shifts by factor·255 on a circle of 180.
    turn = (int(factor * 255) / 180 + 0.5) % 1 - 0.5
    expected = np.asarray(adjust_hue(to_pil_image(image), turn))
    np.testing.assert_allclose(ColorJitter.adjust_hue(image, factor), expected, atol=8)


def test_desktop_opencv_on_a_server_names_the_way_out(tmp_path):
    (tmp_path / 'cv2.py').write_text(
        "raise ImportError('libGL.so.1: cannot open shared object file')"
    )
    result = python('import mmovar, cv2', cwd=tmp_path)
    assert '--no-deps opencv-python-headless' in result.stderr


def test_mmcvs_operators_are_looked_for_without_the_function_that_python_3_14_dropped():
    result = python(
        'import pkgutil; vars(pkgutil).pop("find_loader", None)\n'
        'import mmengine.utils.dl_utils as early, mmovar, mmcv.utils.ext_loader as late\n'
        'print(early.mmcv_full_available(), late.check_ops_exist(), "find_loader" in dir(pkgutil))'
    )
    compiled = find_spec('mmcv._ext') is not None
    assert result.stdout == f'{compiled} {compiled} False\n', result.stderr


def test_a_missing_mmaction_names_the_way_out():
    result = python('import sys, mmovar; sys.path.clear(); import mmaction')
    assert 'pip install --no-deps mmaction2==1.2.0' in result.stderr


@pytest.mark.parametrize('machine', ['aarch64', 'arm64'])
def test_on_arm_pip_is_asked_for_what_mmaction_needs_but_not_for_decord(machine):
    project = (Path(__file__).parents[2] / 'pyproject.toml').read_text()
    listed = project.partition('\ndependencies = [')[2].partition('\n]')[0]

    def names(requirements, machine):
        parsed = map(Requirement, requirements)
        facts = dict(platform_machine=machine, extra='')
        return {r.name.lower() for r in parsed if not r.marker or r.marker.evaluate(facts)}

    ours = re.findall(r'^ +"(.+)",', listed, re.MULTILINE)
    assert names(ours, 'x86_64') - names(ours, machine) == {'mmaction2'}
    # MMEngine brings OpenCV.
    lacking = names(requires('mmaction2'), machine) - names(ours, machine)
    assert lacking == {'decord', 'opencv-contrib-python'}


def test_the_main_job_needs_no_decord():
    result = python(
        'import sys, tempfile, pathlib; sys.modules["decord"] = None\n'
        'import mmovar; from mmovar.research.diagnosis.main_job import runner\n'
        'with tempfile.TemporaryDirectory() as name:\n'
        '    folder = pathlib.Path(name); runner(folder)\n'
        '    model = mmovar.Predictor(folder / "run/epoch_1.pth")\n'
        '    print(model.predict(folder / "shapes/base/jump/greys.mp4", ["sit"]).label)'
    )
    assert result.stdout.endswith('sit\n'), result.stderr
