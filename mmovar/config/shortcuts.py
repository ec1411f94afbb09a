"""Top-level keys that change a config everywhere that they matter.

A variable in an MMEngine config is copied where it is used, so overriding it does nothing. These
keys are applied after the config is loaded.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

from mmengine.config import Config

from mmovar.errors import InputError

_IMAGENET_NORMALISATION = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])
_BENCHMARK_DATASETS = ('mmovar.BenchmarkDataset', 'mmovar.EvaluationSuite')
_VOCABULARY_OWNERS = (*_BENCHMARK_DATASETS, 'mmovar.OpenVocabDataset', 'mmovar.AttachVocabulary')


def check_roots(config: Config) -> None:
    """Refuse a root that was set in a file of the user's, where it moves no inherited path."""
    nested = [value for entry in _entries(list(config.values())) for value in entry.values()]
    for key, root in config.items():
        if key.endswith('_root') and not any(_is_below(value, str(root)) for value in nested):
            raise InputError(
                f"No path in the config is below its {key}, since inherited paths don't follow a "
                f'variable. Remove it from the file, and pass --cfg-options {key}={root}.'
            )


def move_roots(config: Config, options: Mapping[str, Any]) -> None:
    """Where an option changes a key such as ``data_root``, move every path below it along."""
    moves = {
        config[key]: str(value).rstrip('/')
        for key, value in options.items()
        if key.endswith('_root') and isinstance(config.get(key), str)
    }
    for entry in _entries(config._cfg_dict):
        for key, value in entry.items():
            if roots := [old for old in moves if _is_below(value, old)]:
                nearest = max(roots, key=len)
                entry[key] = moves[nearest] + value.removeprefix(nearest)


def apply_shortcuts(config: Config, keys: Container[str]) -> None:
    # Some of MMAction2's own configs have a plain variable named num_frames.
    is_ours = 'clip' in config.get('model', {})
    for key, apply in SHORTCUTS.items():
        is_set = key in keys and config.get(key) is not None
        if is_set and not apply(config, config[key]) and is_ours:
            raise InputError(f'{key}={config[key]!r} has nothing to change in this config.')


def _is_below(value: Any, root: str) -> bool:
    return isinstance(value, str) and f'{value}/'.startswith(f'{root.rstrip("/")}/')


def _entries(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every dict in a config."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _entries(item)


def _set(config: Config, where: Mapping[str, tuple[str, ...]], **settings: Any) -> bool:
    """Update the dicts that have one of the given values at each key. Say if there were any."""
    found = [
        entry
        for entry in _entries(config._cfg_dict)
        if all(entry.get(key) in values for key, values in where.items())
    ]
    for entry in found:
        entry.update(settings)
    return bool(found)


def _num_frames(config: Config, count: int) -> bool:
    return _set(config, dict(type=('mmovar.LoadClip', 'mmovar.AIMBackbone')), num_frames=count)


def _image_size(config: Config, size: int) -> bool:
    """Crop to ``size``, and scale the frames before the crop in proportion."""
    if type(size) is not int or size < 1:
        raise InputError(f'image_size is {size!r}; use a whole number of pixels, such as 224.')
    entries = list(_entries(config._cfg_dict))
    before = next((entry['crop_size'] for entry in entries if 'crop_size' in entry), None)
    if before is None:
        return False
    for entry in entries:
        if entry.get('type') == 'mmovar.LoadClip' and (side := entry.get('short_side', 256)):
            sides = [max(round(each * size / before), size) for each in _as_tuple(side)]
            entry['short_side'] = sides[0] if isinstance(side, int) else tuple(sides)
    _set(config, dict(type=('mmovar.MultiScaleCrop', 'mmovar.RandomCrop')), size=size)
    return _set(config, dict(type=('CenterCrop', 'ThreeCrop')), crop_size=size)


def _as_tuple(sides: Any) -> tuple[int, ...]:
    return (sides,) if isinstance(sides, int) else tuple(sides)


def _flip(config: Config, flip: bool) -> bool:
    if flip not in (True, False):
        raise InputError(f'flip is {flip!r}; use True or False.')
    return _set(config, dict(type=('mmovar.Flip',)), probability=0.5 if flip else 0.0)


def _prompts(config: Config, prompts: Any) -> bool:
    owners = [each for each in _entries(config._cfg_dict) if each.get('type') in _VOCABULARY_OWNERS]
    for owner in owners:
        is_partial = isinstance(prompts, dict) and 'templates' not in prompts
        owner['prompts'] = {**preset_of(owner.get('prompts')), **prompts} if is_partial else prompts
    return bool(owners)


def preset_of(prompts: Any) -> dict[str, Any]:
    """Return the settings that a preset's name stands for, so that others can be added."""
    return dict(preset=prompts) if isinstance(prompts, str) and prompts != 'name' else {}


def _shots(config: Config, shots: int) -> bool:
    return _set(config, dict(subset=('few_shot',)), shots=shots)


def _draw(config: Config, draw: int) -> bool:
    return _set(config, dict(subset=('base_train',)), draw=draw)


def _as_published(config: Config, lineage: str) -> bool:
    """Restore a lineage's class names, normalisation and flipping."""
    if lineage == 'vifi_clip':
        normalisation = dict(data_preprocessor=_IMAGENET_NORMALISATION)
        config.merge_from_dict(dict(model=normalisation))
    elif lineage == 'froster':
        _flip(config, True)
    else:
        raise InputError(f"as_published is {lineage!r}; use 'vifi_clip' or 'froster'.")
    return _set(config, dict(type=_BENCHMARK_DATASETS), as_published=lineage)


SHORTCUTS: dict[str, Callable[[Config, Any], bool]] = {
    'as_published': _as_published,
    'num_frames': _num_frames,
    'image_size': _image_size,
    'flip': _flip,
    'prompts': _prompts,
    'shots': _shots,
    'draw': _draw,
}
