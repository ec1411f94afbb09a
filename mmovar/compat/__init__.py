"""Repairs to upstream packages, one file per package.

Each applies in memory, when its module is imported, and only where the fault is present.
"""

from mmovar.compat import mmaction, mmcv, mmengine, opencv, python


def install() -> None:
    """Arrange every repair, and apply those whose module is already imported."""
    python.install()
    opencv.install()
    mmengine.install()
    mmcv.install()
    mmaction.install()
