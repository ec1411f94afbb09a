"""Repairs to upstream packages.

Each applies in memory, when its module is imported, and only where the fault is present.
"""

import pkgutil

from mmovar.config.upstream import repairs
from mmovar.config.upstream.import_hooks import after_import, around_import, if_missing


def install() -> None:
    """Arrange every repair, and apply those whose module is already imported."""
    if not hasattr(pkgutil, 'find_loader'):
        for caller in repairs.FIND_LOADER_CALLERS:
            after_import(caller, repairs.look_for_operators_with_importlib)
    around_import('cv2', repairs.name_the_headless_build)
    after_import('mmengine.config.config', repairs.teach_configs)
    around_import('mmcv.cnn.bricks.transformer', repairs.without_advice_to_install_mmcv)
    around_import('mmaction.models.localizers', repairs.stand_in_for_drn)
    after_import('mmaction.utils.dependency', repairs.switch_off_multimodal)
    after_import('mmaction.datasets.transforms.processing', repairs.shift_hue_without_overflow)
    after_import('mmaction.apis.inference', repairs.teach_init_recognizer)
    after_import('mmaction.apis.inferencers.actionrecog_inferencer', repairs.teach_inferencer)
    if_missing(
        'mmaction',
        'MMAction2 is not installed. pip leaves it out on ARM, where its requirement decord '
        "doesn't exist. Run:\n    pip install --no-deps mmaction2==1.2.0",
    )
