"""What keeps MMAction2 1.2.0 and its libraries from working beside today's."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

FIND_LOADER_CALLERS = ('mmengine.utils.dl_utils.misc', 'mmcv.utils.ext_loader')
APPLIED: dict[str, str] = {}
"""The repairs that this process has applied, each with its package, for ``mmovar doctor``."""


def look_for_operators_with_importlib(module: ModuleType) -> None:
    """Python 3.14 has no ``pkgutil.find_loader``."""
    # Each caller asks only whether the answer is None. Other libraries keep the real pkgutil.
    vars(module).update(pkgutil=SimpleNamespace(find_loader=find_spec))
    APPLIED[f'{module.__name__} works without pkgutil.find_loader'] = module.__name__.split('.')[0]


@contextmanager
def name_the_headless_build(module: ModuleType) -> Iterator[None]:
    """Desktop OpenCV, which the OpenMMLab packages pull in, needs libraries that servers lack."""
    try:
        yield
    except ImportError as error:
        if 'cannot open shared object file' not in str(error):
            raise
        raise ImportError(
            f'OpenCV needs a desktop library that this machine lacks ({error}). Run:\n'
            '    pip install --force-reinstall --no-deps opencv-python-headless'
        ) from error


def teach_configs(module: ModuleType) -> None:
    """``Config`` knows no shortcuts, and finds ``mmaction::…`` with the late ``pkg_resources``."""
    if find_spec('pkg_resources') is None:
        vars(module).update(is_installed=_installed_path, get_installed_path=_installed_path)
        APPLIED['packages found without pkg_resources'] = 'mmengine'
    import_module('mmovar.config.stock_tools').install(module.Config)


def teach_init_recognizer(module: ModuleType) -> None:
    """It would take a damaged checkpoint, or one that was made with other settings."""
    import_module('mmovar.interop.inference').mend_init_recognizer(module)


def teach_inferencer(module: ModuleType) -> None:
    """So would the inferencer, and it keeps its labels from the model."""
    import_module('mmovar.interop.inference').mend_inferencer(module)


def _installed_path(package: str) -> str | None:
    from mmengine.config.utils import MODULE2PACKAGE

    modules = {distribution: module for module, distribution in MODULE2PACKAGE.items()}
    spec = find_spec(modules.get(package, package))
    return str(Path(spec.origin).parent) if spec and spec.origin else None


@contextmanager
def without_advice_to_install_mmcv(module: ModuleType) -> Iterator[None]:
    """mmcv-lite warns that it lacks compiled operators. Nothing here uses them."""
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention``')
        yield
    APPLIED['its advice to install compiled operators silenced'] = 'mmcv'


@contextmanager
def stand_in_for_drn(localizers: ModuleType) -> Iterator[None]:
    """The wheel lacks the ``drn`` package, which ``mmaction.models`` imports."""

    class DRN:
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            raise ImportError("MMAction2's wheel lacks DRN. Install MMAction2 from its source.")

    if not (Path(localizers.__path__[0]) / 'drn').is_dir():
        for name in [f'{localizers.__name__}.drn', f'{localizers.__name__}.drn.drn']:
            sys.modules[name] = ModuleType(name)
            vars(sys.modules[name]).update(DRN=DRN)
        APPLIED['a stand-in for the DRN package, which its wheel lacks'] = 'mmaction2'
    yield


def switch_off_multimodal(dependency: ModuleType) -> None:
    """The multimodal models import names that transformers 5 has dropped."""
    if dependency.WITH_MULTIMODAL and _major_version('transformers') >= 5:
        vars(dependency).update(WITH_MULTIMODAL=False)
        APPLIED['multimodal models switched off, for transformers 5'] = 'mmaction2'


def shift_hue_without_overflow(processing: ModuleType) -> None:
    """``ColorJitter`` adds a signed offset to uint8 hues, which NumPy 2 refuses or wraps."""
    import cv2
    import numpy as np

    def adjust_hue(img: np.ndarray, factor: float) -> np.ndarray:
        hsv = cv2.cvtColor(np.clip(img, 0, 255).astype(np.uint8), cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0].astype(np.int16) + int(factor * 255)) % 180
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(np.float32)

    if _major_version('numpy') >= 2:
        processing.ColorJitter.adjust_hue = staticmethod(adjust_hue)
        APPLIED["ColorJitter's hue shift mended, for NumPy 2"] = 'mmaction2'


def _major_version(distribution: str) -> int:
    return int(version(distribution).split('.')[0])
