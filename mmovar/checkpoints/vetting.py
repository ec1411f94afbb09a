"""Make a checkpoint's description safe to build.

MMEngine's registry imports and calls any dotted name, so a stored config is code until each
``type`` in it has been found on a list, and whatever names a file or an address is gone.
"""

import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import timm
from mmengine.registry import Registry

from mmovar.checkpoints.description import ModelDescription
from mmovar.errors import WeightsError
from mmovar.models.encoders.names import RANDOM
from mmovar.registry import MODELS, TRANSFORMS

STOCK_OPENERS = ('DecordInit', 'OpenCVInit', 'PyAVInit')
STOCK_SAMPLERS = ('DenseSampleFrames', 'SampleFrames', 'UniformSample')
STOCK_DECODERS = ('DecordDecode', 'OpenCVDecode', 'PyAVDecode')
_STOCK_TRANSFORMS = (
    *STOCK_OPENERS, *STOCK_SAMPLERS, *STOCK_DECODERS,
    'CenterCrop', 'Flip', 'FormatShape', 'PackActionInputs', 'Resize', 'TenCrop', 'ThreeCrop',
)  # fmt: skip
_FOREIGN_LAYERS = (
    'Conv', 'Conv1d', 'Conv2d', 'Conv3d', 'Conv2plus1d', 'Conv2dAdaptivePadding',
    'BN', 'BN1d', 'BN2d', 'BN3d', 'SyncBN', 'GN', 'IN', 'IN1d', 'IN2d', 'IN3d', 'LN', 'LN2d',
    'ELU', 'GELU', 'HSigmoid', 'HSwish', 'LeakyReLU', 'PReLU', 'ReLU', 'ReLU6', 'Sigmoid', 'SiLU',
    'Swish', 'Tanh', 'Dropout', 'DropPath',
    'resnet3d',  # SlowFast's name for its pathways.
)  # fmt: skip
_WEIGHT_SOURCES = re.compile(r'pretrain|init_cfg|checkpoint|cache_dir|(^|_)(file|url)')
_PLAIN_WORD = re.compile(r'([\w +-]|\.\d)*')


def vet(description: ModelDescription) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the configs of the model and the pipeline, to be built without reading any file."""
    if description.encoder is None:
        raise WeightsError(
            'it holds a closed-set recognizer, whose classes are fixed. Use `mmovar test`, or '
            "MMAction2's own tools."
        )
    clip = dict(architecture=description.encoder.architecture, weights=RANDOM, deferred=True)
    model = _vetted(description.parts, _vet_part) | dict(clip=clip, distiller=None)
    steps = [_vetted(dict(step), _vet_step) for step in description.test_pipeline]
    return model, [_with_tuples(step) for step in steps]


def _with_tuples(step: dict[str, Any]) -> dict[str, Any]:
    """JSON made lists of sizes, which MMAction2's transforms take only as tuples."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in step.items()}


def _vetted(value: Any, check: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Pass each dict, at any depth, through ``check``."""
    if isinstance(value, list):
        return [_vetted(item, check) for item in value]
    if not isinstance(value, dict):
        return value
    if '_scope_' in value:
        raise _refusal('_scope_', value['_scope_'])
    is_foreign = value.get('type') == 'mmovar.ForeignBackbone'
    return {
        key: _vet_tower(dict(item)) if is_foreign and key == 'model' else _vetted(item, check)
        for key, item in check(value).items()
    }


def _vet_part(part: dict[str, Any]) -> dict[str, Any]:
    # A part's own `clip` would take the place of the recognizer's, and be read from disk or a hub.
    if 'clip' in part:
        raise _refusal('a second clip', part['clip'])
    if 'type' in part and not _is_ours(part['type'], MODELS):
        if _stock_name(part['type']) != 'ActionDataPreprocessor':
            raise _unknown(part['type'])
        return part | dict(type='mmaction.ActionDataPreprocessor')
    return part


def _vet_step(step: dict[str, Any]) -> dict[str, Any]:
    if 'type' not in step:
        return step
    if _is_ours(step['type'], TRANSFORMS) and step['type'] != 'mmovar.AttachVocabulary':
        return step
    name = _stock_name(step['type'])
    if name not in _STOCK_TRANSFORMS:
        raise _unknown(step['type'])
    # An opener's settings choose a storage client, which may be a remote one.
    return dict(type=name) if name in STOCK_OPENERS else step | dict(type=name)


def _vet_tower(tower: dict[str, Any]) -> dict[str, Any]:
    kind = tower.pop('type')
    if not _is_backbone(str(kind)):
        raise _unknown(kind)
    return dict(_vetted(tower, _vet_foreign_settings), type=kind)


def _vet_foreign_settings(settings: dict[str, Any]) -> dict[str, Any]:
    if 'type' in settings and settings['type'] not in _FOREIGN_LAYERS:
        raise _unknown(settings['type'])
    kept = {key: value for key, value in settings.items() if not _WEIGHT_SOURCES.search(key)}
    for key, value in kept.items():
        if not _is_inert(value):
            raise _refusal(key, value)
    return kept


def _is_inert(value: Any) -> bool:
    """Other libraries make a ``type`` of some plain settings, such as ``padding_mode``."""
    if isinstance(value, list):
        return all(map(_is_inert, value))
    if not isinstance(value, str):
        return True
    module = value.partition('.')[0]
    return bool(_PLAIN_WORD.fullmatch(value)) and not (module and find_spec(module))


def _is_backbone(kind: str) -> bool:
    library, _, name = kind.partition('.') if '.' in kind else ('mmaction', '', kind)
    if library == 'timm':
        return bool(re.fullmatch(r'[\w.-]+', name)) and timm.is_model(name)
    # mmpretrain's wrapper of timm takes the name of a hub's repository.
    if library not in ('mmaction', 'mmpretrain') or name == 'TIMMBackbone':
        return False
    if find_spec(library) is None:
        raise WeightsError(f'its backbone needs {library}. Run `pip install {library}`.')
    import_module(f'{library}.models')
    found = import_module(f'{library}.registry').MODELS.module_dict.get(name)
    return found is not None and found.__module__.startswith(f'{library}.models.backbones.')


def _is_ours(kind: Any, registry: Registry) -> bool:
    registry.import_from_location()
    scope, _, name = str(kind).partition('.')
    return scope == 'mmovar' and name in registry.module_dict


def _stock_name(kind: Any) -> str:
    return str(kind).removeprefix('mmaction.')


def _unknown(kind: Any) -> WeightsError:
    return WeightsError(
        f"it names {kind!r}, which isn't among the parts that a checkpoint may build. If the part "
        "is your own, register it in mmovar.registry, name it 'mmovar.NAME' in the config, and "
        'import it first, which a command does with --import.'
    )


def _refusal(key: str, value: Any) -> WeightsError:
    return WeightsError(
        f'it sets {key} to {value!r}, which could lead to other code or files. If you trust it, '
        'use `mmovar test` with its config.'
    )
