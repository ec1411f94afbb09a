"""Top-level keys that change a config everywhere that they matter.

A variable in an MMEngine config is copied where it is used, so overriding it does nothing. These
keys are applied after the config is read, to the arguments that parts name in a class attribute:
``follows = dict(ARGUMENT='SHORTCUT')``. The key ``applied_shortcuts`` records their values, so
that a resolved config means the same when it is read again.
"""

import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from mmengine.config import Config

from mmovar.catalog.benchmarks.facts import LINEAGES
from mmovar.catalog.prompts.templates import has_wording, updated_prompts
from mmovar.config.entries import arguments_of, entries, is_subset, part_of
from mmovar.errors import InputError, MmovarError

APPLIED = 'applied_shortcuts'
_COUNT = (lambda value: type(value) is int and value > 0, 'a whole number of at least 1')
# In the order of their application, each with the test of its value.
SHORTCUTS = {
    'as_published': (LINEAGES.__contains__, ' or '.join(map(repr, LINEAGES))),
    'num_frames': _COUNT,
    'image_size': _COUNT,
    'flip': ((True, False).__contains__, 'True or False'),
    'prompts': (lambda value: isinstance(value, str | dict), "a preset's name, or settings"),
    'shots': _COUNT,
    'draw': _COUNT,
}
_STOCK_FOLLOWS = {name: dict(crop_size='image_size') for name in ('CenterCrop', 'ThreeCrop')}
_SUBSETS = dict(shots='few_shot', draw='base_train')
_IMAGENET_NORMALISATION = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])
# What the packaged configs are written for. Knowing it saves importing PyTorch to ask.
_DEFAULT_MODEL = dict(architecture='ViT-B-16-quickgelu', weights='openai')
_DEFAULT_SIZE, _DEFAULT_PROMPTS = 224, 'name'


def apply_shortcuts(config: Config, pinned: Container[str] = (), skip: Container[str] = ()) -> None:
    """Apply the shortcuts that are set, except to the ``pinned`` dotted keys.

    One that was applied before only reaches the parts that have been added since.
    """
    for key, (is_valid, expected) in SHORTCUTS.items():
        if key in skip or (value := config.get(key)) is None:
            continue
        applied = config.get(APPLIED, {})
        is_new = key in pinned or applied.get(key) != value
        if is_valid(value) and _spread(config, key, value, pinned, is_new):
            if is_new and key == 'as_published':
                _restore_lineage(config, pinned)
            config[APPLIED] = {**applied, key: value}
        # Some of MMAction2's own configs have a plain variable named num_frames.
        elif is_new and _is_ours(config):
            if not is_valid(value):
                raise InputError(f'{key} is {value!r}; use {expected}.')
            raise InputError(f'{key}={value!r} has nothing to change in this config.')


def follow_model(config: Config, pinned: Container[str] = ()) -> None:
    """Take the image-text model's own size and prompts, where the config sets none."""
    applied, found = dict(config.get(APPLIED, {})), list(entries(config._cfg_dict))
    model = config.get('model') or {}
    taken = None if has_wording(config.get('prompts')) else applied.get('model_prompts')
    unworded = [
        entry
        for place, entry in found
        if {'type', 'prompts'} <= entry.keys() and f'{place}.prompts' not in pinned
        if not (is_subset(place) or place.startswith('model'))
        if entry['prompts'] == taken or not has_wording(entry['prompts'])
    ]
    crop = _crop_size(config)
    is_unsized = (
        config.get('image_size') is None
        and crop == applied.get('model_size', _DEFAULT_SIZE)
        and any(entry.get('type') == 'mmovar.LoadClip' for _, entry in found)
        and (model.get('backbone') or {}).get('type') != 'mmovar.ForeignBackbone'
    )
    size = _DEFAULT_SIZE
    prompts: str | Mapping[str, Any] | None = _DEFAULT_PROMPTS
    if (unworded or is_unsized) and model.get('clip') != _DEFAULT_MODEL:
        if not _is_ours(config):
            return
        from mmovar.models.clip_source import CLIPSource

        # A checkpoint may stand in for a model that can't be had. If none does, the build fails.
        with suppress(MmovarError):
            source = CLIPSource(**model['clip'])
            size, prompts = source.image_size, source.prompts
    if is_unsized and size != crop:
        _spread(config, 'image_size', size, pinned)
        config[APPLIED] = applied = {**applied, 'model_size': size}
    for entry in unworded:
        own = None if entry['prompts'] == taken else entry['prompts']
        if own is None or prompts != _DEFAULT_PROMPTS:
            entry['prompts'] = updated_prompts(own, prompts)
        config[APPLIED] = {**applied, 'model_prompts': prompts}


def share_the_recipes_frames(config: Config) -> None:
    """Give the pipelines' frames to outside parts that follow ``num_frames`` and state none."""
    if 'torch' not in sys.modules:  # Then no such part is registered.
        return
    found = list(entries(config._cfg_dict))
    frames = {
        entry.get('num_frames')
        for place, entry in found
        if entry.get('type') == 'mmovar.LoadClip' and '_dataloader.' in place
    }
    if len(frames) != 1 or None in frames:
        return
    for place, entry in found:
        part = part_of(place, entry) if place.startswith('model.') else None
        if part is not None and not part.__module__.startswith('mmovar.'):
            for argument, shortcut in getattr(part, 'follows', {}).items():
                if shortcut == 'num_frames':
                    entry.setdefault(argument, *frames)


def check_roots(config: Config) -> None:
    """Refuse a root that was set in a file of the user's, where it moves no inherited path."""
    applied = config.get(APPLIED, {})
    nested = [v for place, entry in entries(config._cfg_dict) if place for v in entry.values()]
    for key, root in config.items():
        if not key.endswith('_root') or applied.get(key) == root:
            continue
        if not any(_is_below(value, str(root)) for value in nested) and _is_ours(config):
            raise InputError(
                f"No path in the config is below its {key}, since inherited paths don't follow a "
                f'variable. Remove it from the file, and pass --cfg-options {key}={root}.'
            )


def move_roots(config: Config, options: Mapping[str, Any]) -> None:
    """Where an option changes a key such as ``data_root``, move every path below it along."""
    roots = {k: v for k, v in config.items() if k.endswith('_root') and isinstance(v, str)}
    moves = {old: str(options[key]).rstrip('/') for key, old in roots.items() if key in options}
    moved = [
        (entry, key, moves[nearest] + value.removeprefix(nearest))
        for _, entry in entries(config._cfg_dict)
        for key, value in entry.items()
        if (nearest := max((old for old in moves if _is_below(value, old)), key=len, default=None))
    ]
    for entry, key, value in moved:
        entry[key] = value
    if roots:
        now = {key: options.get(key, config[key]) for key in roots}
        config[APPLIED] = {**config.get(APPLIED, {}), **now}


def _spread(
    config: Config, shortcut: str, value: Any, pinned: Container[str], is_new: bool = True
) -> bool:
    """Give the arguments that follow a shortcut their values. Say if there are any."""
    followers = list(_followers(config, shortcut, value, pinned))
    before = _crop_size(config) or _DEFAULT_SIZE
    changes = []
    for place, entry, argument, default in followers:
        current = entry.get(argument, default)
        if f'{place}.{argument}' in pinned or (argument in entry and not is_new):
            continue
        if is_subset(place) and entry.get(argument) is None:
            continue
        new = value
        if shortcut == 'prompts':
            new = updated_prompts(current, value)
        elif (shortcut, argument) == ('flip', 'probability'):
            new = 0.5 if value else 0.0
        elif (shortcut, argument) == ('image_size', 'short_side'):
            new = current and _scaled(current, before, value)
        changes.append((entry, argument, new))
    # Two places may hold one dict, which must not be scaled twice.
    for entry, argument, new in changes:
        entry[argument] = new
    return bool(followers)


def _followers(
    config: Config, shortcut: str, value: Any, pinned: Container[str]
) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
    """Yield each argument that follows a shortcut, after its entry's key and before its default."""
    earlier = config.get(APPLIED, {}).get(shortcut, value)
    for place, entry in entries(config._cfg_dict):
        if (part := part_of(place, entry)) is None:
            continue
        listed = entry.get('subset') or entry.get('protocol')
        if listed and listed != _SUBSETS.get(shortcut, listed):
            continue
        arguments, _ = arguments_of(part)
        follows = getattr(part, 'follows', _STOCK_FOLLOWS.get(part.__name__))
        if follows is None and shortcut in arguments and _is_ours(config):
            follows, stated = {shortcut: shortcut}, entry.get(shortcut, value)
            if stated not in (value, earlier) and f'{place}.{shortcut}' not in pinned:
                raise InputError(
                    f'{shortcut} is {value!r}, but {place}.{shortcut} is {stated!r}. Remove the '
                    f'latter, or give {part.__name__} the attribute '
                    f"follows = dict({shortcut}='{shortcut}'), or follows = {{}} to keep its own."
                )
        for argument, followed in (follows or {}).items():
            if followed == shortcut:
                default = getattr(arguments.get(argument), 'default', None)
                yield place, entry, argument, None if default is Parameter.empty else default


def _restore_lineage(config: Config, pinned: Container[str]) -> None:
    """Restore a lineage's normalisation or flipping. The data sets restore its class names."""
    if config.as_published == 'froster':
        _spread(config, 'flip', True, pinned)
        return
    own = config.model.get('data_preprocessor') or {}
    kept = {key: own[key] for key in own if f'model.data_preprocessor.{key}' in pinned}
    config.model.data_preprocessor = {**own, **_IMAGENET_NORMALISATION, **kept}


def _scaled(side: Any, before: int, size: int) -> Any:
    """Scale frames, or a range of their sizes, in proportion to their crop."""
    if isinstance(side, list | tuple):
        return tuple(_scaled(each, before, size) for each in side)
    return max(round(side * size / before), size)


def _crop_size(config: Config) -> Any:
    found = entries(config.get('test_dataloader') or config._cfg_dict)
    return next((entry['crop_size'] for _, entry in found if 'crop_size' in entry), None)


def _is_below(value: Any, root: str) -> bool:
    return isinstance(value, str) and f'{value}/'.startswith(f'{root.rstrip("/")}/')


def _is_ours(config: Config) -> bool:
    from mmovar.config.recognizers import is_open_vocabulary  # It brings PyTorch.

    return is_open_vocabulary(config.get('model'))
