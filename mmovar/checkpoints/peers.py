"""Where other projects keep their weights, and under which names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mmovar.errors import WeightsError
from mmovar.models.state_dicts import IMAGE_TOWER, TEXT_TOWER

FRAME_POSITIONS = 'head.fusion.positions'
FRAME_TIMES = 'backbone.times'

Rules = Mapping[str, str | None]
"""The start of each of their names, as a pattern, with ours or None. The first match counts."""


@dataclass(frozen=True)
class Layout:
    """One kind of file.

    Attributes:
        entries: The keys of the weights in it, each with a prefix that tells its names apart.
        options: Settings in which its models differ from our zero-shot config.
        has_tokens: Whether it holds the token table.
        has_spare_positions: Whether its table of frames is longer than its clips were.
        beta: The fine-tuned share at which the peer's zero-shot test mixes it with CLIP, if that
            isn't our config's.
        refusals: Patterns of names that give away another model, with what to say then.
    """

    entries: Mapping[str, str]
    rules: Rules
    options: Mapping[str, Any] = field(default_factory=dict)
    has_tokens: bool = True
    has_spare_positions: bool = False
    beta: float | None = None
    refusals: Mapping[str, str] = field(default_factory=dict)


_DECODER = r'prompts_generator\.decoder\.(\d+)\.'
X_CLIP_DECODER: Rules = {
    'prompts_generator.alpha': 'text_encoder.alpha',
    'prompts_generator.(layer)?norm.': 'text_encoder.context_norm.',
    **{
        _DECODER + theirs: rf'text_encoder.decoder.\1.{ours}'
        for theirs, ours in {
            'norm1': 'attention_norm',
            'cross_attn.q_proj': 'query',
            'cross_attn.k_proj': 'key',
            'cross_attn.v_proj': 'value',
            'cross_attn.proj': 'output',
            'norm3': 'mlp_norm',
            'mlp.0': 'mlp.0',
            'mlp.3': 'mlp.2',
        }.items()
    },
}
_VIFI_CLIP: Rules = {
    'image_encoder.': IMAGE_TOWER,
    'text_encoder.': TEXT_TOWER,
    'logit_scale(_clip)?': f'{TEXT_TOWER}logit_scale',
    'prompt_learner.': None,
}
_IN_ITS_LINEAGE = {'as_published': 'vifi_clip'}
_NOT_VIFI_CLIP = {
    'local_global_bias': "it is TC-CLIP's. Convert it as tc_clip",
    'vision_bdc_head': "it is BDC-CLIP's. Convert it as bdc_clip",
    'token_embedding': "it is OST's, whose head has no weights. Convert it as ost",
    r'VPT|prompt_learner\.ctx': (
        "it has learnt prompts, which mmovar's ViFi-CLIP lacks. Take a release that was fine-tuned "
        'without prompting'
    ),
}
_ACTION_CLIP: Rules = {
    'clip.visual.': IMAGE_TOWER,
    'clip.(input_resolution|context_length|vocab_size)': None,
    'clip.': TEXT_TOWER,
    r'adapter.(frame_position_embeddings(\.weight)?|positional_embedding)': FRAME_POSITIONS,
    'adapter.transformer.resblocks.': 'head.fusion.blocks.',
}
_REWRITER = r'text_encoder.(transformer\.)?prompt_generation_layer.0.'
_SLOWFAST = Layout(
    {'model_state': ''},
    {
        'model.visual.': IMAGE_TOWER,
        r'model\.': TEXT_TOWER,
        'raw_model.|projector_v.|projector_t.': None,
    },
    {'model.distiller': None},
)
_VITA_CLIP: Rules = {
    'visual.patch_embed.proj.bias': 'backbone.patch_bias',
    'visual.patch_embed.proj': f'{IMAGE_TOWER}conv1',
    'visual.cls_token': f'{IMAGE_TOWER}class_embedding',
    'visual.pos_embed': f'{IMAGE_TOWER}positional_embedding',
    'visual.time_embed': FRAME_TIMES,
    'visual.global_prompts': 'backbone.global_prompts',
    **{
        rf'visual.blocks.(\d+).{theirs}': rf'backbone.prompts.\1.{ours}'
        for theirs, ours in dict(
            cls_proj='fc', summary_ln='ln', summary_attn_layer='attn', local_prompts='local'
        ).items()
    },
    **{
        rf'visual.blocks.(\d+).{theirs}': rf'{IMAGE_TOWER}transformer.resblocks.\1.{ours}'
        for theirs, ours in {
            'norm': 'ln_',
            'attn': 'attn',
            'mlp.fc1': 'mlp.c_fc',
            'mlp.fc2': 'mlp.c_proj',
        }.items()
    },
    'visual.': IMAGE_TOWER,
    'textual.': TEXT_TOWER,
    'logit_scale': f'{TEXT_TOWER}logit_scale',
    'prompt_learner.ctx': 'text_encoder.vectors',
    'prompt_learner.': None,
}
LAYOUTS = {
    'vifi_clip': [
        Layout(
            {'model': ''}, _VIFI_CLIP, _IN_ITS_LINEAGE, has_tokens=False, refusals=_NOT_VIFI_CLIP
        )
    ],
    'ost': [Layout({'model': ''}, _VIFI_CLIP, _IN_ITS_LINEAGE, beta=0.8)],
    'maxi': [Layout({'model': ''}, _VIFI_CLIP, _IN_ITS_LINEAGE, has_tokens=False)],
    'vita_clip': [Layout({'model': ''}, _VITA_CLIP)],
    'froster': [_SLOWFAST],
    'open_vclip': [_SLOWFAST],
    'x_clip': [
        Layout(
            {'model': ''},
            {
                r'visual.transformer.resblocks.(\d+).message_': r'backbone.messages.\1.',
                'visual.': IMAGE_TOWER,
                'mit.positional_embedding': FRAME_POSITIONS,
                'mit.resblocks.': 'head.fusion.blocks.',
                'prompts_visual_ln': 'backbone.patch_norm',
                'prompts_visual_proj': 'backbone.patch_projection',
                **X_CLIP_DECODER,
                '': TEXT_TOWER,
            },
            _IN_ITS_LINEAGE,
        )
    ],
    'action_clip': [
        Layout(
            {'model_state_dict': 'clip.', 'fusion_model_state_dict': 'adapter.'},
            _ACTION_CLIP,
            has_spare_positions=True,
        ),
        Layout({'state_dict': ''}, _ACTION_CLIP, {'model.head.eps': 1e-5}),  # MMAction2's port.
    ],
    'tc_clip': [
        Layout(
            {'model': ''},
            {
                r'image_encoder.transformer.resblocks.(\d+).attn.local_global_bias_table': (
                    r'backbone.biases.\1'
                ),
                _REWRITER + 'ln_1_kv': 'text_encoder.context_norm',
                _REWRITER + '(cross_)?': 'text_encoder.rewriter.',
                'prompt_learner.ctx': 'text_encoder.vectors',
                **_VIFI_CLIP,
            },
            _IN_ITS_LINEAGE,
            has_tokens=False,
        )
    ],
    'bdc_clip': [
        Layout(
            {'model': ''},
            {
                'logits_scale_vision': 'neck.logit_scale',
                'vision_norm': 'neck.video_reduction.0',
                'vision_reduce': 'neck.video_reduction.1',
                'text_norm': 'neck.text_reduction.0',
                'text_reduce': 'neck.text_reduction.1',
                'vision_q_proj': 'neck.query',
                'vision_k_proj': 'neck.key',
                r'vision_bdc_head(_downstream)?\.(\d+\.)?': 'head.classifier.',
                **_VIFI_CLIP,
            },
            _IN_ITS_LINEAGE,
            has_tokens=False,
        )
    ],
}


def renamed(theirs: Mapping[str, Tensor], rules: Rules, source: object) -> dict[str, Tensor]:
    """Give weights our names, and pack the queries, keys and values of each attention."""
    state = {}
    for name, weight in theirs.items():
        if (rule := next((rule for rule in rules if re.match(rule, name)), None)) is None:
            raise WeightsError(f'{source} holds {name}, which a checkpoint of its kind does not.')
        if (ours := rules[rule]) is not None:
            state[re.sub(rule, ours, name, count=1)] = weight.float()
    for name in [name for name in state if '.q_proj.' in name]:
        three = [name.replace('.q_proj.', f'.{letter}_proj.') for letter in 'qkv']
        if state.keys() >= set(three):
            state[name.replace('q_proj.', 'in_proj_')] = torch.cat([state.pop(n) for n in three])
    return state
