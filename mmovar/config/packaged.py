"""Find the configs that ship with the package."""

from pathlib import Path

from mmovar.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package, and a checkout beside it.
CONFIG_ROOT = (_PACKAGE if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent) / 'configs'


def config_path(name: str) -> str:
    """Return the path of a packaged config, such as ``'simva/k400_zs.py'``."""
    path = CONFIG_ROOT / name
    if not path.is_file():
        raise InputError(f'There is no packaged config {name!r}. They are in {CONFIG_ROOT}.')
    return str(path)
