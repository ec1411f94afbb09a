"""Turn transformers' configs of CLIP and SigLIP into open_clip's settings."""

from collections.abc import Mapping
from typing import Any

from mmovar.errors import WeightsError

CLIP_TOKENS = 49408

# A config leaves out what is transformers' default.
_BASE = dict(hidden_size=768, intermediate_size=3072, num_hidden_layers=12, num_attention_heads=12)
_CLIP = dict(_BASE, hidden_act='quick_gelu', layer_norm_eps=1e-5)
_CLIP_VISION = dict(_CLIP, image_size=224, patch_size=32)
_CLIP_TEXT = dict(
    _CLIP,
    hidden_size=512,
    intermediate_size=2048,
    num_attention_heads=8,
    max_position_embeddings=77,
    vocab_size=CLIP_TOKENS,
    eos_token_id=CLIP_TOKENS - 1,
)
_SIGLIP = dict(_BASE, hidden_act='gelu_pytorch_tanh', layer_norm_eps=1e-6)
_SIGLIP_VISION = dict(_SIGLIP, image_size=224, patch_size=16)
_SIGLIP_TEXT = dict(_SIGLIP, max_position_embeddings=64, vocab_size=32000)


def clip_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    vision, text = _tower(config, 'vision', _CLIP_VISION), _tower(config, 'text', _CLIP_TEXT)
    _expect(vision, 'hidden_act', 'quick_gelu', 'gelu')
    _expect(text, 'hidden_act', vision['hidden_act'])
    # Older configs say 2, for which transformers too reads out at the largest id.
    ends_at_largest = text['eos_token_id'] in (2, text['vocab_size'] - 1)
    read_out = {} if ends_at_largest else dict(pool_type='eos', eos_id=text['eos_token_id'])
    return dict(
        embed_dim=config.get('projection_dim', 512),
        quick_gelu=vision['hidden_act'] == 'quick_gelu',
        vision_cfg=dict(
            _transformer(vision),
            head_width=vision['hidden_size'] // vision['num_attention_heads'],
            image_size=vision['image_size'],
            patch_size=vision['patch_size'],
        ),
        text_cfg=_text(text) | read_out,
    )


def siglip_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    vision, text = _tower(config, 'vision', _SIGLIP_VISION), _tower(config, 'text', _SIGLIP_TEXT)
    _expect(vision, 'layer_norm_eps', 1e-6)
    for tower in (vision, text):
        _expect(tower, 'hidden_act', 'gelu_pytorch_tanh')
    return dict(
        embed_dim=vision['hidden_size'],
        init_logit_bias=-10,
        vision_cfg=dict(
            image_size=vision['image_size'],
            timm_model_name='vit_base_patch16_siglip_224',
            timm_pool='map',
            timm_proj='none',
            timm_model_kwargs=dict(
                img_size=vision['image_size'],
                patch_size=vision['patch_size'],
                embed_dim=vision['hidden_size'],
                depth=vision['num_hidden_layers'],
                num_heads=vision['num_attention_heads'],
                mlp_ratio=_mlp_ratio(vision),
                act_layer='gelu_tanh',
            ),
        ),
        text_cfg=dict(
            _text(text),
            no_causal_mask=True,
            pool_type='last',
            proj_bias=True,
            act_kwargs=dict(approximate='tanh'),
        ),
    )


def _tower(config: Mapping[str, Any], name: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    # Where an older config has both, transformers reads the one called _dict.
    return {**defaults, **(config.get(f'{name}_config_dict') or config.get(f'{name}_config') or {})}


def _text(tower: Mapping[str, Any]) -> dict[str, Any]:
    return dict(
        _transformer(tower),
        heads=tower['num_attention_heads'],
        context_length=tower['max_position_embeddings'],
        vocab_size=tower['vocab_size'],
    )


def _transformer(tower: Mapping[str, Any]) -> dict[str, Any]:
    return dict(
        width=tower['hidden_size'],
        layers=tower['num_hidden_layers'],
        mlp_ratio=_mlp_ratio(tower),
        norm_kwargs=dict(eps=tower['layer_norm_eps']),
    )


def _mlp_ratio(tower: Mapping[str, Any]) -> float:
    """Both libraries round the MLP's width down, which could lose a unit of an inexact ratio."""
    inner, width = tower['intermediate_size'], tower['hidden_size']
    return (inner + 0.5 * bool(inner % width)) / width


def _expect(tower: Mapping[str, Any], key: str, *known: Any) -> None:
    if tower[key] not in known:
        raise WeightsError(
            f"This model's config.json sets {key} to {tower[key]!r}, and mmovar builds such a "
            f'tower only with {" or ".join(map(repr, known))}.'
        )
