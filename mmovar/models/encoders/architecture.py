"""An architecture is open_clip's settings for a model, as plain data.

Any model but a classic CLIP in open_clip's format has one more entry, ``inputs``: the ``mean``,
``std``, ``squash`` and ``interpolation`` of its pictures, and the record of its ``tokenizer`` if
that isn't CLIP's.
"""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import open_clip
import timm

from mmovar.errors import InputError

INPUTS = 'inputs'
_TIMM_MODULES = ('vision_transformer', 'eva')
# A checkpoint brings its architecture, and timm has other arguments that read files.
_TIMM_ARGUMENTS = {
    'img_size', 'patch_size', 'embed_dim', 'depth', 'num_heads', 'mlp_ratio', 'act_layer',
    'ref_feat_shape', 'attn_pool_num_heads', 'attn_pool_mlp_ratio', 'class_token',
}  # fmt: skip
_UNUSABLE_TEXT_OPTIONS = (
    'hf_model_name', 'tokenizer_type', 'tokenizer_mode', 'embed_cls', 'use_pad_mask',
    'variable_text',
)  # fmt: skip


def resolve_architecture(architecture: str | Mapping[str, Any]) -> dict[str, Any]:
    """Return an architecture's settings as plain data, having checked that mmovar can run it."""
    settings: Any = architecture
    if isinstance(architecture, str):
        if architecture not in open_clip.list_models():
            raise InputError(
                f'open_clip has no architecture {architecture!r}. Name one such as '
                "'ViT-B-16-quickgelu'; a hub repository or a folder goes in --model or "
                'model.clip.weights.'
            )
        settings = open_clip.get_model_config(architecture)
    settings = json.loads(json.dumps(settings))
    if obstacle := _obstacle(settings):
        name = architecture if isinstance(architecture, str) else 'This architecture'
        raise InputError(
            f"{name} can't be used: {obstacle}. Choose one such as ViT-B-16, ViT-B-16-SigLIP2 or "
            'PE-Core-B-16, or put another image tower in mmovar.ForeignBackbone.'
        )
    return settings


def network_of(architecture: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that are open_clip's, which say whether two models' weights agree."""
    return {key: deepcopy(value) for key, value in architecture.items() if key != INPUTS}


def name_of(architecture: Mapping[str, Any]) -> str:
    """Return open_clip's name for these settings, or an empty string."""
    network, names = network_of(architecture), open_clip.list_models()
    return next((name for name in names if open_clip.get_model_config(name) == network), '')


def is_classic(architecture: Mapping[str, Any]) -> bool:
    """Whether it is open_clip's own ViT, with CLIP's tokenizer and no record of its inputs."""
    return not (
        INPUTS in architecture
        or architecture['vision_cfg'].get('timm_model_name')
        or architecture['text_cfg'].get('hf_tokenizer_name')
    )


def _obstacle(settings: Mapping[str, Any]) -> str:
    if not {'embed_dim', 'vision_cfg', 'text_cfg'} <= settings.keys():
        return 'it is not an image tower and a text tower'
    if 'multimodal_cfg' in settings:
        return 'it is a captioning model'
    return _image_obstacle(settings['vision_cfg']) or _text_obstacle(settings['text_cfg'])


def _image_obstacle(vision: Mapping[str, Any]) -> str:
    if name := vision.get('timm_model_name'):
        if name not in timm.list_models(module=list(_TIMM_MODULES)):
            return f"its image tower, {name}, is not one of timm's ViTs with a fixed grid"
        if unknown := sorted(set(vision.get('timm_model_kwargs') or ()) - _TIMM_ARGUMENTS):
            return f"it sets timm's {unknown[0]}"
        pools_as_known = vision.get('timm_pool', 'avg') in ('map', 'token', 'avg')
    elif not isinstance(vision.get('layers', 12), int):
        return 'its image tower is a ResNet'
    else:
        pool = vision.get('pool_type', 'tok')
        pools_as_known = pool == 'tok' and not vision.get('attentional_pool')
    return '' if pools_as_known else 'its image tower pools its tokens in an unknown way'


def _text_obstacle(text: Mapping[str, Any]) -> str:
    cleaning = {'clean'} if text.get('hf_tokenizer_name') else set()
    unusable = [
        *filter(text.get, _UNUSABLE_TEXT_OPTIONS),
        *sorted(set(text.get('tokenizer_kwargs') or ()) - cleaning),
    ]
    if text.get('text_arch', 'clip') != 'clip':
        unusable.append('text_arch')
    if text.get('pool_type', 'argmax') not in ('argmax', 'eos', 'last'):
        unusable.append('pool_type')
    return f'its text tower sets {unusable[0]}' if unusable else ''
