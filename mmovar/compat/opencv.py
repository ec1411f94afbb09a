"""Desktop OpenCV, which the OpenMMLab packages pull in, needs libraries that servers lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from mmovar.compat.import_hooks import around_import


def install() -> None:
    around_import('cv2', _name_the_headless_build)


@contextmanager
def _name_the_headless_build(module: ModuleType) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if 'cannot open shared object file' not in str(error):
            raise
        raise ImportError(
            f'OpenCV needs a desktop library that this machine lacks ({error}). Run:\n'
            '    pip install --force-reinstall --no-deps opencv-python-headless'
        ) from error
