"""Load a config, and apply the command line's options to it."""

from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from typing import Any

from mmengine.config import Config
from mmengine.config.utils import ConfigParsingError
from mmengine.utils import import_modules_from_strings

from mmovar.catalog.prompts.templates import updated_prompts
from mmovar.config.checks import BUILT_IN_HOOKS, check_options, check_settings
from mmovar.config.combinations import check_combinations
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.config.pipelines import follow_pipelines, note_pipelines
from mmovar.config.shortcuts import (
    apply_shortcuts,
    check_roots,
    follow_model,
    move_roots,
    share_the_recipes_frames,
)
from mmovar.config.stock_tools import as_written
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


def quickly_printed(config: Config) -> Config:
    with as_written():
        return _QuicklyPrintedConfig(config._cfg_dict, config.text, config.filename)


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Load a config by its path, or a packaged one by a name such as ``'simva/k400_zs'``.

    ``options`` are ``--cfg-options``: dotted keys, and the shortcuts. Each takes effect or is
    refused. Checking imports the parts, so a packaged config without options isn't checked.
    """
    path = _find(str(name))
    return read_config(path, options or {}, check=bool(options) or CONFIG_ROOT not in path.parents)


def read_config(name: str | Path, options: Mapping[str, Any], check: bool) -> Config:
    path = _find(str(name))
    with as_written():
        try:
            loaded = Config.fromfile(path)
        except ConfigParsingError as error:
            raise InputError(
                f"MMEngine can't read {path}. A config that inherits ours starts without imports, "
                "as in `_base_ = __import__('mmovar').config_path('simva/custom.py')`. "
                f'MMEngine says: {error}'
            ) from error
        except (SyntaxError, ImportError, NameError, TypeError) as error:
            raise InputError(f"{path} can't be read: {error}") from error
    config = quickly_printed(loaded)
    resolve(config, options, check)
    # Methods' folders hold configs of the same name.
    config.setdefault('work_dir', f'work_dirs/{path.resolve().parent.name}/{path.stem}')
    return config


def resolve(config: Config, options: Mapping[str, Any], check: bool = False) -> None:
    """Apply the config's own shortcuts, then the options, and then the shortcuts among those."""
    with as_written():
        follow_pipelines(config._cfg_dict)
        twins = _in_both_pipelines(config, options)
        if check:
            check_options(config, {key: options[key] for key in options.keys() - twins.keys()})
        options = {**twins, **options}
        check_roots(config)
        apply_shortcuts(config, skip=options)
        move_roots(config, options)
        for key in sorted(options, key=lambda key: (key.count('.'), not key.endswith('_delete_'))):
            _make_room(config._cfg_dict, '', key.split('.'), options[key])
            config.merge_from_dict({key: options[key]})
        hooks = config.get('default_hooks') or {}
        for name in [name for name in hooks if hooks[name] is None and name not in BUILT_IN_HOOKS]:
            del hooks[name]  # MMEngine can switch off only its own.
        pinned = {*options, *(key.partition('.')[0] for key in options)}
        if 'custom_imports' in pinned and config.custom_imports:
            _import(config.custom_imports)
        if check:
            check_settings(config, options)
            check_combinations(config, options)
        apply_shortcuts(config, pinned)
        share_the_recipes_frames(config)
        follow_model(config, pinned)
        note_pipelines(config._cfg_dict)


def _import(modules: Mapping[str, Any]) -> None:
    try:
        import_modules_from_strings(modules.get('imports'), modules.get('allow_failed_imports'))
    except ImportError as error:
        raise InputError(f'custom_imports: {error}. Is its folder in PYTHONPATH?') from error


def _in_both_pipelines(config: Config, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options on a pipeline's steps under both its names: a loader's, and its own."""
    steps = {}
    for side in ('train', 'val', 'test'):
        loaded = ((config.get(f'{side}_dataloader') or {}).get('dataset') or {}).get('pipeline', ())
        for index, step in enumerate(config.get(f'{side}_pipeline') or ()):
            names = [f'{side}_pipeline.{index}.']
            if index < len(loaded) and loaded[index]['type'] == step['type']:
                steps[names[0]] = [*names, f'{side}_dataloader.dataset.pipeline.{index}.']
            elif side == 'test' and 'classes' in step:  # inference_recognizer reads this one.
                steps[names[0]] = names
    return {
        twin + key.removeprefix(name): value
        for key, value in options.items()
        for names in steps.values()
        for name in names
        if key.startswith(name)
        for twin in names
    }


def _make_room(entry: Any, place: str, keys: list[str], value: Any) -> None:
    """Let settings replace a name or None, as in ``prompts.descriptions=…``. MMEngine refuses."""
    key, *deeper = keys
    has_settings = bool(deeper) or isinstance(value, dict)
    if isinstance(entry, list) and entry and all(isinstance(item, dict) for item in entry):
        if not (key.isdecimal() and int(key) < len(entry) and has_settings):
            raise InputError(
                f'{place} is a list. Name an entry from 0 to {len(entry) - 1}, and its setting: '
                f'{place}.0.KEY=VALUE.'
            )
        inner = entry[int(key)]
    elif not isinstance(entry, dict):
        raise InputError(f'{place} is {entry!r}, which has no setting {key}. Set {place} itself.')
    elif key not in entry:
        return
    elif isinstance(inner := entry[key], str | None) and has_settings:
        described = dict(descriptions=value) if deeper == ['descriptions'] else {}
        entry[key] = updated_prompts(inner, described) if key == 'prompts' else {}
        return
    if deeper:
        _make_room(inner, f'{place}.{key}'.lstrip('.'), deeper, value)
    elif isinstance(inner, dict) and isinstance(value, dict):
        for name, setting in value.items():
            _make_room(inner, f'{place}.{key}'.lstrip('.'), [name], setting)


def _find(name: str) -> Path:
    packaged = CONFIG_ROOT / (name.removeprefix('configs/').removesuffix('.py') + '.py')
    for path in (Path(name), packaged):
        if path.is_file():
            return path
    raise InputError(
        f"There is no config at {name}, and none of that name, such as 'simva/custom', among the "
        f'packaged ones in {CONFIG_ROOT}.'
    )
