"""Load a config, and apply the command line's options to it."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from pprint import pformat
from typing import Any

from mmengine.config import Config
from mmengine.config.utils import ConfigParsingError

from mmovar.config.shortcuts import SHORTCUTS, apply_shortcuts, check_roots, move_roots, preset_of
from mmovar.config_files import CONFIG_ROOT
from mmovar.errors import InputError

# What the runner or our commands read, though a config need not have it.
_OPTIONAL_KEYS = (
    'work_dir', 'load_from', 'resume', 'start_from', 'test_weights', 'launcher', 'randomness',
    'val_cfg', 'val_dataloader', 'val_evaluator', 'param_scheduler', 'auto_scale_lr', 'env_cfg',
    'default_hooks', 'custom_hooks', 'log_level', 'log_processor', 'visualizer', 'experiment_name',
    'model_wrapper_cfg', 'find_unused_parameters', 'sync_bn', 'compile', 'activation_checkpointing',
)  # fmt: skip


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
    try:
        loaded = Config.fromfile(path)
    except ConfigParsingError as error:
        raise InputError(
            f"MMEngine can't read {path}. A config that inherits ours starts without imports, as "
            "in `_base_ = __import__('mmovar').config_path('simva/custom.py')`. "
            f'MMEngine says: {error}'
        ) from error
    config = _QuicklyPrintedConfig(loaded._cfg_dict, loaded.text, loaded.filename)
    options = dict(options or {})
    _refuse_unknown_keys(config, options)
    if 'clip' in config.get('model', {}):
        check_roots(config)
    apply_shortcuts(config, config.keys() - options.keys())
    move_roots(config, options)
    for key, value in options.items():
        _make_room(config, key.split('.'), value)
    config.merge_from_dict(options)
    apply_shortcuts(config, {key.partition('.')[0] for key in options})
    # Methods' folders hold configs of the same name.
    config.setdefault('work_dir', f'work_dirs/{path.resolve().parent.name}/{path.stem}')
    return config


def _refuse_unknown_keys(config: Config, options: Mapping[str, Any]) -> None:
    """MMEngine would add a misspelt key, and run with the default."""
    known = {*config, *SHORTCUTS, *_OPTIONAL_KEYS}
    for option in options:
        if (key := option.partition('.')[0]) not in known:
            guesses = get_close_matches(key, known, n=1)
            hint = f'Did you mean {guesses[0]}?' if guesses else 'Give its whole dotted path.'
            raise InputError(f'{Path(config.filename).name} has no setting {key}. {hint}')


def _make_room(entry: Any, keys: list[str], value: Any) -> None:
    """Let settings replace a name or None, as in ``prompts.descriptions=…``. MMEngine refuses."""
    key, *deeper = keys
    if not isinstance(entry, Config | dict) or key not in entry:
        return
    if isinstance(entry[key], str | None) and (deeper or isinstance(value, dict)):
        entry[key] = preset_of(entry[key]) if key == 'prompts' else {}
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
