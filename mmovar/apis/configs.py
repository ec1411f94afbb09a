"""Load a config, and apply the command line's options to it."""

from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from typing import Any

from mmengine.config import Config

from mmovar.apis.shortcuts import apply_shortcuts, move_roots
from mmovar.config_files import CONFIG_ROOT
from mmovar.errors import InputError


class _QuicklyPrintedConfig(Config):
    """The runner prints its config four times at the start and once at each save.

    MMEngine's formatter takes seconds each time.
    """

    @property
    def pretty_text(self) -> str:
        return ''.join(
            f'{key} = {pformat(value, width=100, sort_dicts=False)}\n'
            for key, value in self.to_dict().items()
        )


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Load a config by its path, or a packaged one by a name such as ``'simva/k400_zs'``.

    ``options`` are ``--cfg-options``: dotted keys, and the shortcuts.
    """
    path = _find(str(name))
    loaded = Config.fromfile(path)
    config = _QuicklyPrintedConfig(loaded._cfg_dict, loaded.text, loaded.filename)
    options = dict(options or {})
    move_roots(config, options)
    for key, value in options.items():
        _make_room(config, key.split('.'), value)
    config.merge_from_dict(options)
    apply_shortcuts(config)
    # Methods' folders hold configs of the same name.
    config.setdefault('work_dir', f'work_dirs/{path.resolve().parent.name}/{path.stem}')
    return config


def _make_room(entry: Any, keys: list[str], value: Any) -> None:
    """Let settings replace a name or None, as in ``prompts.descriptions=…``. MMEngine refuses."""
    key, *deeper = keys
    if not isinstance(entry, Config | dict) or key not in entry:
        return
    if isinstance(entry[key], str | None) and (deeper or isinstance(value, dict)):
        entry[key] = {}
    elif deeper:
        _make_room(entry[key], deeper, value)


def _find(name: str) -> Path:
    packaged = CONFIG_ROOT / (name.removeprefix('configs/').removesuffix('.py') + '.py')
    for path in (Path(name), packaged):
        if path.is_file():
            return path
    raise InputError(
        f"There is no config at {name}, and none of that name, such as 'simva/custom', among the "
        f'packaged ones in {CONFIG_ROOT}.'
    )
