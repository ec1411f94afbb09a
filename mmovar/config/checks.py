"""Refuse the settings that nothing would read, and the values that nothing could use."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real
from os import PathLike
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from mmengine.config import Config
from pydantic import ConfigDict, TypeAdapter, ValidationError

from mmovar.config.entries import arguments_of, entries, part_of, registry_of
from mmovar.config.shortcuts import SHORTCUTS
from mmovar.errors import InputError
from mmovar.store.records import leaves

# What reads the entries that have no type.
_READERS = {
    '': 'mmengine.runner:Runner',
    r'\w+_dataloader': 'torch.utils.data:DataLoader',
    r'custom_imports': 'mmengine.utils:import_modules_from_strings',
    r'env_cfg\.dist_cfg': 'torch.distributed:init_process_group',
    r'env_cfg\.mp_cfg': 'mmengine.utils.dl_utils:set_multi_processing',
    r'log_processor': 'mmengine.runner:LogProcessor',
    r'model\.clip': 'mmovar.models.clip_source:CLIPSource',
    r'model\.data_preprocessor': 'mmaction.models:ActionDataPreprocessor',
    r'optim_wrapper\.clip_grad': 'torch.nn.utils:clip_grad_norm_',
    r'randomness': 'mmengine.runner:Runner.set_randomness',
}
COMMANDS_KEYS = ('start_from', 'test_weights', 'stored_features', 'other_settings')
_RUNNERS_KEYS = (
    'model_wrapper_cfg', 'find_unused_parameters', 'sync_bn', 'compile', 'activation_checkpointing',
    'custom_imports', 'runner_type',
)  # fmt: skip
BUILT_IN_HOOKS = (
    'runtime_info', 'timer', 'sampler_seed', 'logger', 'param_scheduler', 'checkpoint'
)  # fmt: skip
# The settings that no signature shows, since the runner or a command takes them itself.
_MORE: dict[str, dict[str, Any]] = {
    '': dict.fromkeys([*COMMANDS_KEYS, *SHORTCUTS, *_RUNNERS_KEYS], Any),
    r'\w+_dataloader': dict(
        batch_size=int, num_workers=int, num_batch_per_epoch=int, disable_subprocess_warning=bool
    ),
    r'.*\.benchmarks\.[^.]+': dict(protocol=str),
    r'(default|custom)_hooks\.\w+': dict(priority=str),
    r'auto_scale_lr': dict(enable=bool, base_batch_size=int),
    r'env_cfg': dict(cudnn_benchmark=bool, mp_cfg=dict, dist_cfg=dict, resource_limit=int),
    r'env_cfg\.dist_cfg': dict(port=int, timeout=int, init_backend=str),
    r'optim_wrapper': dict(constructor=str | None, paramwise_cfg=dict | None),
    r'optim_wrapper\.clip_grad': dict(clip_value=float),
    r'optim_wrapper\.paramwise_cfg': dict(new_lr=float, head_lr=float, decay_all=bool),
    r'param_scheduler(\.\d+)?': dict(convert_to_iter_based=bool),
    r'test_weights': dict(average_from=int | None, beta=float | None),
}
# Where a signature says less than this.
_KINDS = dict(
    crop_size=int | tuple,
    log_level=Literal['DEBUG', 'INFO', 'WARNING', 'ERROR', 'CRITICAL'] | int,
    mp_start_method=Literal['fork', 'forkserver', 'spawn'],
    other_settings=bool,
    seed=int | None,
    test_weights=dict,
)
# Options meant for several methods may give frozen CLIP a part of the usual schedule.
_USUAL_TYPES = {
    'train_cfg': 'mmovar.TrainLoop',
    'optim_wrapper': 'mmovar.MixedPrecisionWrapper',
    'optim_wrapper.optimizer': 'AdamW',
    'param_scheduler': 'mmovar.WarmupCosineLR',
}
_READ_BY_KEY = ('auto_scale_lr', 'env_cfg', 'test_weights')
# These can't be built without their type, or a loader without its data set.
_SLOTS = re.compile(
    r'\w+_(dataloader|evaluator)|(default|custom)_hooks\.\w+'
    r'|model\b.*\.(neck|distiller|sampler|shortlist|(teacher_)?fusion|blending)'
)
_LEAST = dict.fromkeys(
    ['batch_size', 'total_batch', 'max_epochs', 'val_interval', 'window_size'], 1
)
_LEAST |= dict.fromkeys(['num_workers', 'lr', 'new_lr', 'weight_decay', 'warmup_epochs', 'seed'], 0)
_LEAST |= dict(head_lr=0, max_norm=0)
_WORDS = {bool: 'True or False', int: 'a whole number', float: 'a number', str: 'a text'}
_WORDS |= dict.fromkeys([list, tuple, Sequence, Iterable], 'a list')
_ANY_TYPE = ConfigDict(arbitrary_types_allowed=True)


def check_options(config: Config, options: Mapping[str, Any]) -> None:
    """Refuse options that MMEngine would merge in, for nothing to read them."""
    read, found = _settings_of('', {})[0], _read_entries(config)
    settings = {f'{place}.{key}': entry[key] for place, entry in found.items() for key in entry}
    known = [key.lstrip('.') for key in settings] + [*read]
    for option, value in options.items():
        top, (place, _, key) = option.partition('.')[0], option.rpartition('.')
        if top not in read and top not in config:
            _refuse(f'The config has no setting {top}.', option, [*known, *config])
        if top.endswith('_pipeline') and place and not _has_step(config[top], option):
            last = len(config[top]) - 1
            raise InputError(f'{option}: the steps of {top} are numbered from 0 to {last}.')
        if top not in read and not top.endswith('_root') and _is_copied(top, config[top], settings):
            cause = f'{option} would change nothing: {top} is a variable, which was copied.'
            _refuse(cause, option, known)
        # These hold parts under names of the user's choice, so only a whole part can be new.
        holders = r'default_hooks|.*\.benchmarks' + (r'(\.[^.]+)?' if value is None else '')
        if re.fullmatch(holders, place) and not isinstance(value, dict):
            names = [*found.get(place, ()), *(BUILT_IN_HOOKS if top == place else ())]
            if key not in names:
                _refuse(f'{place} has no {key}.', option, [f'{place}.{name}' for name in names])


def check_settings(config: Config, options: Mapping[str, Any]) -> None:
    """Hold every entry's keys to what reads it, and values to its annotations.

    Of a file's values only the usual counts and rates are held, since annotations may be wrong.
    """
    keys = [key.split('.') for key in (*options, *dict(leaves(dict(options))))]
    given = {'.'.join(key[: end + 1]) for key in keys for end in range(len(key))}
    found = _read_entries(config, 'test_pipeline')
    _warn_of_misspelt_variables(config)
    for place, entry in found.items():
        is_built = place in given or '_hooks.' in place
        if is_built and _SLOTS.fullmatch(place) and not {'type', 'dataset'} & entry.keys():
            holder = place.rpartition('.')[0]
            parts = [key for key in found if 'type' in found[key] and key.startswith(holder)]
            way_out = f'To add one, give its {"dataset" if "loader" in place else "type"} too.'
            _refuse(f'The config has no {place}.', place, parts, way_out)
        if f'{place}.type' in given:
            _check_type(place, entry)
        is_idle = place in _USUAL_TYPES and place in given and not config.get('train_dataloader')
        kinds, is_complete = _settings_of(
            place, {'type': _USUAL_TYPES[place], **entry} if is_idle else entry
        )
        for key, value in entry.items():
            setting = f'{place}.{key}'.lstrip('.')
            is_usual = key in _LEAST and value is not None and not place.startswith('model')
            if key in kinds and (setting in given or is_usual):
                if (checked := _checked(setting, value, kinds[key])) is not value:
                    entry[key] = checked
            elif key not in (*kinds, 'type', '_scope_', '_delete_') and is_complete and place:
                owner = f'{place} ({entry["type"]})' if 'type' in entry else place
                names = [f'{place}.{name}' for name in kinds]
                way_out = f'It takes {", ".join(kinds) or "none"}.'
                _refuse(f'{owner} has no setting {key}.', setting, names, way_out)


def _warn_of_misspelt_variables(config: Config) -> None:
    """Any top-level name is allowed in a file, where it may be a variable."""
    read = _settings_of('', {})[0]
    for name in config.keys() - read.keys():
        for near in get_close_matches(name, read, n=1, cutoff=0.9):
            warnings.warn(f'Nothing reads {name}. Did you mean {near}?', stacklevel=1)


def _has_step(pipeline: Sequence[Any], option: str) -> bool:
    index = option.split('.')[1]
    return index.isdecimal() and int(index) < len(pipeline)


def _read_entries(config: Config, *more: str) -> dict[str, dict[str, Any]]:
    """Return the entries by dotted key, without the config's variables."""
    read = [*_settings_of('', {})[0], *more]
    return dict(entries({key: config[key] for key in read if key in config}))


def _settings_of(place: str, entry: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """Return the type of each setting that an entry takes, and whether those are all."""
    reader = part_of(place, entry)
    if 'type' not in entry or place == 'optim_wrapper.clip_grad':
        names = [name for pattern, name in _READERS.items() if re.fullmatch(pattern, place)]
        reader = resolve_name(names[0]) if names else reader
    arguments, is_complete = arguments_of(reader) if reader else ({}, place in _READ_BY_KEY)
    kinds = {}
    for name, argument in arguments.items():
        kind, default = argument.annotation, argument.default
        if kind is argument.empty or isinstance(kind, str):
            kind = {bool: bool, int: float, float: float}.get(type(default), Any)
        elif kind is int and place.startswith('param_scheduler'):
            kind = float  # These count epochs, which may be converted to steps.
        kinds[name] = Union[kind, None] if default is None and kind is not Any else kind  # noqa: UP007
    for pattern, more in _MORE.items():
        kinds |= more if re.fullmatch(pattern, place) else {}
    return {name: _KINDS.get(name, kind) for name, kind in kinds.items()}, is_complete


def _check_type(place: str, entry: Mapping[str, Any]) -> None:
    scope, _, name = str(entry['type']).rpartition('.')
    registry = registry_of(place)
    if scope in ('', 'mmovar') and registry is not None and part_of(place, entry) is None:
        names = [*registry.module_dict, *registry.root.module_dict]
        if ours := registry.children.get('mmovar'):
            ours.import_from_location()
            names = [f'mmovar.{each}' for each in ours.module_dict] + names
        cause = f'{place}.type is {entry["type"]!r}, which is not registered.'
        _refuse(cause, name, names, 'Is its module in custom_imports?')


def _checked(setting: str, value: Any, kind: Any) -> Any:
    """Return the value, or for one such as 1e3 the whole number that is wanted."""
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    words = [word for each in kinds if get_origin(each) is Literal for word in get_args(each)]
    words += [_WORDS[origin] for each in kinds if (origin := get_origin(each) or each) in _WORDS]
    # Any object may be given as its config, and a text may be a path or look like a number.
    takes_objects = len(words) + (NoneType in kinds) < len(kinds)
    if (takes_objects and isinstance(value, Mapping)) or (
        str in kinds and isinstance(value, PathLike | Real)
    ):
        return value
    least = _LEAST.get(setting.rpartition('.')[2])
    with suppress(ValidationError):
        checked = TypeAdapter(tuple[kind], config=_ANY_TYPE).validate_python([value])[0]
        # Of pydantic's conversions, those from True to 1 and from 'no' to False hide a slip.
        is_number = isinstance(checked, Real)
        is_slip = is_number and isinstance(value, bool | str) and checked is not value
        if not is_slip and (least is None or not is_number or checked >= least):
            return checked if type(checked) is int else value
    bound = '' if least is None else f' of at least {least}'
    expected = ' or '.join(map(str, words)) or 'its settings, key by key'
    raise InputError(f'{setting} is {value!r}; use {expected}{bound}.')


def _is_copied(name: str, value: Any, settings: Mapping[str, Any]) -> bool:
    """Whether a top-level key is a variable. Others may be read by a hook of the user's."""
    if isinstance(value, dict):
        wholes = (each for each in settings.values() if isinstance(each, dict))
        return 'type' in value or any(value.items() <= each.items() for each in wholes)
    if isinstance(value, str):
        return value in settings.values()
    return name.endswith('_pipeline') or any(
        key.endswith(f'.{name}') and each == value for key, each in settings.items()
    )


def _refuse(
    cause: str, key: str, known: Sequence[str], way_out: str = 'Give its whole dotted path.'
) -> NoReturn:
    """Offer the known key that ends like this one, or else the one that is spelt most alike."""
    name = key.rpartition('.')[2]
    endings = {each.rpartition('.')[2] for each in known}
    near = [name] if name in endings else get_close_matches(name, endings, n=1)
    candidates = [each for each in known if each.rpartition('.')[2] in near]
    guesses = get_close_matches(key, candidates, n=1, cutoff=0)
    raise InputError(f'{cause} {f"Did you mean {guesses[0]}?" if guesses else way_out}')
