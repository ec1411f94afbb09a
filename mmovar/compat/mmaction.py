"""What keeps MMAction2 1.2.0 from working beside today's libraries."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from mmovar.compat.import_hooks import after_import, around_import, if_missing
from mmovar.compat.record import record


def install() -> None:
    if_missing(
        'mmaction',
        'MMAction2 is not installed. pip leaves it out on ARM, where its requirement decord '
        "doesn't exist. Run:\n    pip install --no-deps mmaction2==1.2.0",
    )
    around_import('mmaction.models.localizers', _stand_in_for_drn)
    after_import('mmaction.utils.dependency', _switch_off_multimodal)
    after_import('mmaction.datasets.transforms.processing', _shift_hue_without_overflow)


@contextmanager
def _stand_in_for_drn(localizers: ModuleType) -> Iterator[None]:
    """The wheel lacks the ``drn`` package, which ``mmaction.models`` imports."""

    class DRN:
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            raise ImportError("MMAction2's wheel lacks DRN. Install MMAction2 from its source.")

    if not (Path(localizers.__path__[0]) / 'drn').is_dir():
        for name in [f'{localizers.__name__}.drn', f'{localizers.__name__}.drn.drn']:
            sys.modules[name] = ModuleType(name)
            vars(sys.modules[name]).update(DRN=DRN)
        record('mmaction2', 'a stand-in for the DRN package, which its wheel lacks')
    yield


def _switch_off_multimodal(dependency: ModuleType) -> None:
    """The multimodal models import names that transformers 5 has dropped."""
    if dependency.WITH_MULTIMODAL and _major_version('transformers') >= 5:
        vars(dependency).update(WITH_MULTIMODAL=False)
        record('mmaction2', 'multimodal models switched off, for transformers 5')


def _shift_hue_without_overflow(processing: ModuleType) -> None:
    """``ColorJitter`` adds a signed offset to uint8 hues, which NumPy 2 refuses or wraps."""
    import cv2
    import numpy as np

    def adjust_hue(img: np.ndarray, factor: float) -> np.ndarray:
        hsv = cv2.cvtColor(np.clip(img, 0, 255).astype(np.uint8), cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0].astype(np.int16) + int(factor * 255)) % 180
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(np.float32)

    if _major_version('numpy') >= 2:
        processing.ColorJitter.adjust_hue = staticmethod(adjust_hue)
        record('mmaction2', "ColorJitter's hue shift mended, for NumPy 2")


def _major_version(distribution: str) -> int:
    return int(version(distribution).split('.')[0])
