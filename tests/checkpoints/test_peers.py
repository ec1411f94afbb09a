"""Files laid out as each source's saving code does, with the weights of one of our small models."""

import re

import pytest
import torch

from mmovar.checkpoints.conversion import convert
from mmovar.checkpoints.peers import LAYOUTS
from mmovar.cli.convert import PEERS
from tests.tiny import VOCABULARY, perturb, small_model, small_sizes

TEXT, IMAGE = 'text_encoder.tower.', 'backbone.tower.'


def named(state, *changes):
    for old, new in changes:
        state = {re.sub(old, new, name): weight for name, weight in state.items()}
    return state


def x_clip(state):
    state['head.fusion.positions'] = state['head.fusion.positions'][None]
    return dict(
        model=named(
            state,
            (TEXT, ''),
            (IMAGE, 'visual.'),
            (r'backbone.messages.(\d).', r'visual.transformer.resblocks.\1.message_'),
            ('backbone.patch_norm', 'prompts_visual_ln'),
            ('backbone.patch_projection', 'prompts_visual_proj'),
            ('head.fusion.positions', 'mit.positional_embedding'),
            ('head.fusion.blocks', 'mit.resblocks'),
            ('text_encoder', 'prompts_generator'),
            ('context_norm', 'norm'),
            ('attention_norm', 'norm1'),
            ('mlp_norm', 'norm3'),
            (r'\.(q|k|v)(uery|ey|alue)\.', r'.cross_attn.\1_proj.'),
            ('output', 'cross_attn.proj'),
            (r'mlp\.2', 'mlp.3'),
            ('^', 'module.'),
        )
    )


def action_clip(state):
    clip = named(state, (TEXT, 'module.'), (IMAGE, 'module.visual.'))
    fusion = named(
        {name: clip.pop(name) for name in state if name.startswith('head')},
        ('head.fusion.positions', 'module.frame_position_embeddings.weight'),
        ('head.fusion.blocks', 'module.transformer.resblocks'),
    )
    return dict(model_state_dict=clip, fusion_model_state_dict=fusion)


def mmactions_action_clip(state):
    state['head.fusion.positions'][4:] = 0
    state['head.fusion.positions'] = state['head.fusion.positions'][:4]
    towers = (TEXT, 'clip.'), (IMAGE, 'clip.visual.')
    positions = 'head.fusion.positions', 'adapter.positional_embedding'
    blocks = 'head.fusion.blocks', 'adapter.transformer.resblocks'
    return dict(state_dict=named(state, *towers, positions, blocks))


def tc_clip(state):
    del state[f'{TEXT}token_embedding.weight']
    for name in [name for name in state if name.startswith(IMAGE) and 'in_proj_' in name]:
        for letter, part in zip('qkv', state.pop(name).chunk(3), strict=True):
            state[name.replace('in_proj_', f'{letter}_proj.')] = part
    state['backbone.biases.1'] = state['backbone.biases.1'][:, None]
    return dict(
        model=named(
            state | {'prompt_learner.token_prefix': torch.ones(3)},
            (f'{TEXT}logit_scale', 'logit_scale'),
            (TEXT, 'text_encoder.'),
            (
                r'backbone.biases.(\d)',
                rf'{IMAGE}transformer.resblocks.\1.attn.local_global_bias_table',
            ),
            (IMAGE, 'image_encoder.'),
            ('context_norm', 'rewriter.ln_1_kv'),
            ('rewriter', 'transformer.prompt_generation_layer.0'),
            ('text_encoder.vectors', 'prompt_learner.ctx'),
            ('^', '_orig_mod.module.'),
        )
    )


def bdc_clip(state):
    del state[f'{TEXT}token_embedding.weight']
    return dict(
        model=named(
            state,
            (f'{TEXT}logit_scale', 'logit_scale_clip'),
            (TEXT, 'text_encoder.'),
            (IMAGE, 'image_encoder.'),
            ('neck.logit_scale', 'logits_scale_vision'),
            ('neck.video', 'neck.vision'),
            (r'neck.(\w+)_reduction.0', r'\1_norm'),
            (r'neck.(\w+)_reduction.1', r'\1_reduce'),
            ('neck.(q|k)(uery|ey)', r'vision_\1_proj'),
            (r'head.classifier.\w+', 'vision_bdc_head_downstream'),
        )
    )


@pytest.mark.parametrize('layout', [x_clip, action_clip, mmactions_action_clip, tc_clip, bdc_clip])
def test_every_weight_finds_its_place(layout, tmp_path):
    peer = layout.__name__.removeprefix('mmactions_')
    state = perturb(small_model(f'{peer}/k400_zs')).state_dict()
    torch.save(layout(dict(state)), tmp_path / 'peer.pth')
    options = small_sizes(f'{peer}/k400_zs')
    if peer == 'bdc_clip':
        options['model.head.training_classes'] = list(VOCABULARY.names)
    torch.manual_seed(0)  # For the same random token table.
    converted = convert(tmp_path / 'peer.pth', peer, options)
    torch.testing.assert_close(converted.weights, dict(state), rtol=0, atol=0)


def test_the_command_offers_every_layout():
    assert set(PEERS) == set(LAYOUTS)
