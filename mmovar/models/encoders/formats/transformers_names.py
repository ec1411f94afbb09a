"""Give transformers' weights of CLIP and SigLIP the names that open_clip's modules have."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

_VISION_BLOCK = r'vision_model\.encoder\.layers\.(\d+)\.'
_TEXT_BLOCK = r'text_model\.encoder\.layers\.(\d+)\.'
_OPEN_CLIP_BLOCK = {
    'layer_norm1.': 'ln_1.',
    'self_attn.qkv.': 'attn.in_proj_',
    'self_attn.out_proj.': 'attn.out_proj.',
    'layer_norm2.': 'ln_2.',
    'mlp.fc1.': 'mlp.c_fc.',
    'mlp.fc2.': 'mlp.c_proj.',
}
_TIMM_BLOCK = {
    'layer_norm1.': 'norm1.',
    'self_attn.qkv.': 'attn.qkv.',
    'self_attn.out_proj.': 'attn.proj.',
    'layer_norm2.': 'norm2.',
    'mlp.': 'mlp.',
}


def _block(theirs: str, ours: str, names: Mapping[str, str]) -> dict[str, str]:
    return {theirs + old: rf'{ours}.\1.{new}' for old, new in names.items()}


# The start of each of transformers' names, as a pattern, and what replaces it.
_TEXT = {
    **_block(_TEXT_BLOCK, 'transformer.resblocks', _OPEN_CLIP_BLOCK),
    'text_model.embeddings.token_embedding.': 'token_embedding.',
    'text_model.embeddings.position_embedding.weight': 'positional_embedding',
    'text_model.final_layer_norm.': 'ln_final.',
}
_CLIP = {
    **_TEXT,
    **_block(_VISION_BLOCK, 'visual.transformer.resblocks', _OPEN_CLIP_BLOCK),
    'vision_model.embeddings.class_embedding': 'visual.class_embedding',
    'vision_model.embeddings.patch_embedding.': 'visual.conv1.',
    'vision_model.embeddings.position_embedding.weight': 'visual.positional_embedding',
    'vision_model.pre_laye?rnorm.': 'visual.ln_pre.',  # CLIP's name lacks the e.
    'vision_model.post_layernorm.': 'visual.ln_post.',
    'visual_projection.weight': 'visual.proj',
    'text_projection.weight': 'text_projection',
}
_POOL = 'visual.trunk.attn_pool.'
_SIGLIP = {
    **_TEXT,
    **_block(_VISION_BLOCK, 'visual.trunk.blocks', _TIMM_BLOCK),
    'text_model.head.': 'text_projection.',
    'vision_model.embeddings.patch_embedding.': 'visual.trunk.patch_embed.proj.',
    'vision_model.embeddings.position_embedding.weight': 'visual.trunk.pos_embed',
    'vision_model.post_layernorm.': 'visual.trunk.norm.',
    'vision_model.head.probe': f'{_POOL}latent',
    'vision_model.head.attention.in_proj_': f'{_POOL}qkv.',
    'vision_model.head.attention.out_proj.': f'{_POOL}proj.',
    'vision_model.head.layernorm.': f'{_POOL}norm.',
    'vision_model.head.mlp.': f'{_POOL}mlp.',
}
ADDED_BY_XCLIP = re.compile(r'^mit\.|^prompts_|\.message_')


def clip_weights(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = _renamed(theirs, _CLIP)
    for name in {'visual.proj', 'text_projection'} & state.keys():
        state[name] = state[name].T
    return state


def xclip_tower_weights(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return clip_weights({name: theirs[name] for name in theirs if not ADDED_BY_XCLIP.search(name)})


def siglip_weights(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = _renamed(theirs, _SIGLIP)
    for name, weight in list(state.items()):
        if name == 'visual.trunk.pos_embed':
            state[name] = weight[None]
        elif name.startswith(f'{_POOL}qkv.'):
            width = len(state.pop(name)) // 3
            state[name.replace('qkv', 'q')] = weight[:width]
            state[name.replace('qkv', 'kv')] = weight[width:]
    return state


def _renamed(theirs: Mapping[str, Tensor], names: Mapping[str, str]) -> dict[str, Tensor]:
    """A weight that no rule knows keeps its name, for loading to report."""
    state = {}
    for name, weight in _with_packed_attention(theirs).items():
        if not name.endswith('position_ids'):
            rule = next((rule for rule in names if re.match(rule, name)), None)
            state[re.sub(rule, names[rule], name) if rule else name] = weight
    return state


def _with_packed_attention(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = dict(theirs)
    for name in theirs:
        three = [name.replace('.q_proj.', f'.{letter}_proj.') for letter in 'qkv']
        if '.q_proj.' in name and state.keys() >= set(three):
            state[name.replace('.q_proj.', '.qkv.')] = torch.cat([state.pop(n) for n in three])
    return state
