"""Files laid out as each source's saving code does, with the weights of one of our small models."""

import re

import pytest
import torch

from mmovar.catalog import get_benchmark
from mmovar.checkpoints.conversion import convert
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.peers import LAYOUTS
from mmovar.cli.convert import PEERS
from mmovar.config.loading import load_config
from mmovar.errors import InputError, WeightsError
from mmovar.models.parts import build_part
from tests.tiny import ARCHITECTURE, VOCABULARY, perturb, small_model, small_sizes

TEXT, IMAGE = 'text_encoder.tower.', 'backbone.tower.'


def named(state, *changes):
    for old, new in changes:
        state = {re.sub(old, new, name): weight for name, weight in state.items()}
    return state


def unpack_attention(state, prefix):
    for name in [name for name in state if name.startswith(prefix) and 'in_proj_' in name]:
        for letter, part in zip('qkv', state.pop(name).chunk(3), strict=True):
            state[name.replace('in_proj_', f'{letter}_proj.')] = part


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
    unpack_attention(state, IMAGE)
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


def vita_clip(state):
    unpack_attention(state, 'backbone')
    state['backbone.times'] = state['backbone.times'][:, 0]
    state |= {name: state[name][None] for name in state if name.endswith('.local')}
    return dict(
        model=named(
            state | {'prompt_learner.token_suffix': torch.ones(3)},
            (f'{TEXT}logit_scale', 'logit_scale'),
            (TEXT, 'textual.'),
            (r'text_encoder.vectors.\w+', 'prompt_learner.ctx'),
            (r'(prompts\.\d)\.fc', r'\1.cls_proj'),
            (r'(prompts\.\d)\.ln', r'\1.summary_ln'),
            (r'(prompts\.\d)\.attn', r'\1.summary_attn_layer'),
            ('local', 'local_prompts'),
            (f'backbone.prompts|{IMAGE}transformer.resblocks', 'visual.blocks'),
            (r'(visual.blocks.\d).ln_', r'\1.norm'),
            (r'(visual.*)c_fc', r'\1fc1'),
            (r'(visual.*)c_proj', r'\1fc2'),
            ('backbone.patch_bias', 'visual.patch_embed.proj.bias'),
            (f'{IMAGE}conv1', 'visual.patch_embed.proj'),
            (f'{IMAGE}class_embedding', 'visual.cls_token'),
            (f'{IMAGE}positional_embedding', 'visual.pos_embed'),
            ('backbone.times', 'visual.time_embed'),
            (f'{IMAGE}|backbone.', 'visual.'),
            ('^', 'module.'),
        )
    )


@pytest.mark.parametrize(
    'layout', [x_clip, action_clip, mmactions_action_clip, tc_clip, bdc_clip, vita_clip]
)
def test_every_weight_finds_its_place(layout, tmp_path):
    peer = layout.__name__.removeprefix('mmactions_')
    state = perturb(small_model(f'{peer}/k400_zs')).state_dict()
    torch.save(layout(dict(state)), tmp_path / 'peer.pth')
    options = small_sizes(f'{peer}/k400_zs')
    if peer == 'bdc_clip':
        options['model.head.training_classes'] = list(VOCABULARY.names)
    if peer == 'vita_clip':
        options['model.text_encoder.training_classes'] = list(VOCABULARY.names)
        del options['num_frames']  # The file tells.
    torch.manual_seed(0)  # For the same random token table.
    converted = convert(tmp_path / 'peer.pth', peer, options)
    torch.testing.assert_close(converted.weights, dict(state), rtol=0, atol=0)


def test_the_command_offers_every_layout():
    assert set(PEERS) == set(LAYOUTS)


def test_action_clip_keeps_the_frames_that_it_was_trained_with(tmp_path):
    state, options = (
        small_model('action_clip/k400_zs').state_dict(),
        small_sizes('action_clip/k400_zs'),
    )
    del options['num_frames']
    torch.save(action_clip(dict(state)), authors := tmp_path / 'authors.pt')
    torch.save(mmactions_action_clip(dict(state)), port := tmp_path / 'port.pth')

    def frames(path, **more):
        return convert(path, 'action_clip', options | more).description.test_pipeline[0][
            'num_frames'
        ]

    assert (frames(port), frames(authors, num_frames=8)) == (4, 8)
    with pytest.raises(InputError, match='Give --frames'):
        frames(authors)
    with pytest.raises(InputError, match='positions for 4 frames'):
        frames(port, num_frames=8)


def test_a_downstream_classifier_takes_its_recipes_classes(tmp_path):
    names = get_benchmark('hmdb51').vocabulary('base', as_published='vifi_clip').names
    model = small_model('bdc_clip/hmdb51_b2n', model__head__training_classes=list(names))
    torch.save(bdc_clip(dict(model.state_dict())), path := tmp_path / 'peer.pth')
    options = small_sizes('bdc_clip/k400_zs')
    with pytest.raises(WeightsError, match=r'has 26 classes.*--config'):
        convert(path, 'bdc_clip', options)
    converted = convert(path, 'bdc_clip', options, 'bdc_clip/hmdb51_b2n')
    assert converted.description.parts['head']['training_classes'] == list(names)


@pytest.mark.parametrize(('width', 'heads'), [(512, 8), (768, 12)])
def test_x_clips_new_layers_have_heads_of_64(width, heads):
    architecture = ARCHITECTURE | dict(embed_dim=width)
    config = load_config(
        'x_clip/k400_zs', {'model.clip.weights': 'random', 'model.clip.architecture': architecture}
    )
    model = build_part(config.model)
    assert (
        model.head.fusion.blocks[0].attn.num_heads == model.text_encoder.decoder[0].heads == heads
    )
    now = ModelDescription.of(config)
    earlier = now.with_parts(
        head=now.parts['head'] | dict(heads=8),
        text_encoder={
            key: value for key, value in now.parts['text_encoder'].items() if key != 'heads'
        },
    )
    assert len(earlier.changes_in(now)) == (0 if heads == 8 else 2)
