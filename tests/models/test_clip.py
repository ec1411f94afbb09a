"""CLIP's towers: where their weights come from, and that they compute CLIP."""

import json

import open_clip
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from transformers import CLIPConfig, CLIPModel

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError, WeightsError
from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.clip_source import CLIPSource, resolve_architecture
from mmovar.models.text_encoders import CLIPTextEncoder
from tests.hub import serve
from tests.tiny import ARCHITECTURE, CLIP, SIZE, VOCABULARY, perturb


@pytest.fixture(scope='module')
def original():
    torch.manual_seed(3)
    return perturb(open_clip.CLIP(**ARCHITECTURE)).eval()


@pytest.fixture(scope='module')
def folder(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp('clip')
    save_file(original.state_dict(), folder / 'open_clip_model.safetensors')
    torch.save({f'module.{k}': v for k, v in original.state_dict().items()}, folder / 'ddp.pt')
    stored = dict(model_cfg=ARCHITECTURE, preprocess_cfg=dict(mean=[0.5] * 3, std=[0.25] * 3))
    (folder / 'open_clip_config.json').write_text(json.dumps(stored))
    return folder


def in_transformers(original):
    ours, state = original.state_dict(), {}
    for theirs, prefix, layers in [('vision_model', 'visual.', 2), ('text_model', '', 1)]:
        for index in range(layers):
            source = f'{prefix}transformer.resblocks.{index}'
            target = f'{theirs}.encoder.layers.{index}'
            for kind in ('weight', 'bias'):
                packed = ours[f'{source}.attn.in_proj_{kind}'].chunk(3)
                for name, part in zip('qkv', packed, strict=True):
                    state[f'{target}.self_attn.{name}_proj.{kind}'] = part
                for new, old in {
                    'self_attn.out_proj': 'attn.out_proj',
                    'layer_norm1': 'ln_1',
                    'layer_norm2': 'ln_2',
                    'mlp.fc1': 'mlp.c_fc',
                    'mlp.fc2': 'mlp.c_proj',
                }.items():
                    state[f'{target}.{new}.{kind}'] = ours[f'{source}.{old}.{kind}']
    for kind in ('weight', 'bias'):
        state[f'vision_model.pre_layrnorm.{kind}'] = ours[f'visual.ln_pre.{kind}']
        state[f'vision_model.post_layernorm.{kind}'] = ours[f'visual.ln_post.{kind}']
        state[f'text_model.final_layer_norm.{kind}'] = ours[f'ln_final.{kind}']
    state |= {
        'vision_model.embeddings.class_embedding': ours['visual.class_embedding'],
        'vision_model.embeddings.patch_embedding.weight': ours['visual.conv1.weight'],
        'vision_model.embeddings.position_embedding.weight': ours['visual.positional_embedding'],
        'text_model.embeddings.token_embedding.weight': ours['token_embedding.weight'],
        'text_model.embeddings.position_embedding.weight': ours['positional_embedding'],
        'visual_projection.weight': ours['visual.proj'].T,
        'text_projection.weight': ours['text_projection'].T,
        'logit_scale': ours['logit_scale'],
    }
    vision = dict(hidden_size=16, intermediate_size=64, num_hidden_layers=2, image_size=SIZE)
    text = dict(hidden_size=8, intermediate_size=32, num_hidden_layers=1)
    config = CLIPConfig(
        vision_config=dict(vision, num_attention_heads=2, patch_size=4),
        text_config=dict(text, num_attention_heads=2),
        projection_dim=8,
    )
    model = CLIPModel(config).eval()
    model.load_state_dict(state)
    return model


def test_embeddings_agree_with_transformers(original, folder):
    source = CLIPSource(weights=str(folder))
    clips = torch.randn(2, 3, 3, SIZE, SIZE)
    video = CLIPBackbone(source).extract(clips, FeatureRequest(patches=True, layers=(1,)))
    text = CLIPTextEncoder(source)(VOCABULARY)

    model, frames = in_transformers(original), clips.transpose(1, 2).flatten(0, 1)
    theirs = model(input_ids=open_clip.tokenize(VOCABULARY.names), pixel_values=frames)
    vision = model.vision_model(frames, output_hidden_states=True)
    patches = model.visual_projection(model.vision_model.post_layernorm(vision.last_hidden_state))
    embeddings = F.normalize(video.frames, dim=-1).flatten(0, 1)
    torch.testing.assert_close(embeddings, theirs.image_embeds)
    torch.testing.assert_close(text.embeddings, theirs.text_embeds)
    torch.testing.assert_close(
        text.logit_scale * embeddings @ text.embeddings.T, theirs.logits_per_image
    )
    torch.testing.assert_close(video.patches.reshape(6, 16, 8), patches[:, 1:])
    torch.testing.assert_close(video.layers[1].flatten(0, 1), vision.hidden_states[1])


@pytest.mark.parametrize('way', ['folder', 'safetensors', 'torch', 'hub', 'tag'])
def test_weights_load_by_each_way(way, original, folder, monkeypatch):
    file = str(folder / 'open_clip_model.safetensors')
    serve(monkeypatch, {'org/name': folder})
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, 'ViT-tiny', ARCHITECTURE)
    tags = dict(mine=dict(file=file, quick_gelu=True))
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, 'ViT-tiny', tags)
    source = CLIPSource(
        **dict(
            folder=dict(weights=str(folder)),
            safetensors=dict(architecture=ARCHITECTURE, weights=file),
            torch=dict(architecture=ARCHITECTURE, weights=str(folder / 'ddp.pt')),
            hub=dict(weights='hf-hub:org/name'),
            tag=dict(architecture='ViT-tiny', weights='mine'),
        )[way]
    )
    # A checkpoint keeps the settings and not their name, and must find the weights again.
    for each in (source, CLIPSource(source.architecture, source.weights)):
        assert torch.equal(each.towers[0].proj, original.visual.proj)
        assert torch.equal(each.towers[1].text_projection, original.text_projection)
    assert (source.mean == [0.5] * 3) == (way in ('folder', 'hub'))


def test_missing_or_mismatched_weights_name_the_way_out(folder, tmp_path, monkeypatch):
    serve(monkeypatch, {})
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, 'ViT-tiny', ARCHITECTURE)
    tags = dict(quick=dict(hf_hub='org/name/', quick_gelu=True), plain=dict(hf_hub='org/name/'))
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, 'ViT-tiny', tags)
    file = folder / 'open_clip_model.safetensors'
    (tmp_path / 'cut.safetensors').write_bytes(file.read_bytes()[:5000])
    for architecture, weights, message in [
        ('ViT-tiny', None, 'No weights are named'),
        ('ViT-tiny', 'nowhere.pt', 'neither a file nor a tag.*quick, plain'),
        ('ViT-tiny', 'quick', 'could not be downloaded.*model.clip.weights'),
        ('ViT-tiny', 'plain', 'another activation'),
        ('ViT-tiny', 'hf-hub:org/name', 'could not be downloaded'),
        ('ViT-tiny', tmp_path, 'has no open_clip_config.json'),
        ('ViT-tiny', tmp_path / 'cut.safetensors', 'cut off'),
        (ARCHITECTURE | dict(embed_dim=4), file, 'another shape.*model.clip.architecture'),
    ]:
        with pytest.raises(WeightsError, match=message):
            _ = CLIPSource(architecture, weights).towers


@pytest.mark.parametrize(
    'name',
    ['ViT-B-32', 'ViT-B-16-quickgelu', 'ViT-L-14-336', 'ViT-H-14', 'ViT-bigG-14', 'ViT-M-16-alt'],
)
def test_open_clips_vits_build_and_give_a_grid(name):
    with torch.device('meta'):
        backbone = CLIPBackbone(dict(architecture=name, weights='random'))
        clips = torch.empty(1, 3, 1, *backbone.tower.image_size)
        patches = backbone.extract(clips, FeatureRequest(patches=True)).patches
    assert patches.shape[2:] == (*backbone.tower.grid_size, backbone.tower.output_dim)


@pytest.mark.parametrize('name', ['RN50', 'convnext_base', 'coca_ViT-B-32', 'ViT-Z'])
def test_other_models_are_refused(name):
    with pytest.raises(InputError, match='such as'):
        resolve_architecture(name)


def test_frames_of_another_size_are_refused():
    with pytest.raises(InputError, match='20×20, but this model takes 16×16'):
        CLIPBackbone(CLIP)(torch.zeros(1, 3, 2, 20, 20))


WORDS = st.lists(st.sampled_from(['run', 'a dog', '跑步', 'up!', 'x' * 9]), min_size=1, max_size=9)


@given(st.lists(st.lists(WORDS.map(' '.join), min_size=1, max_size=3), min_size=1, max_size=5))
def test_a_class_is_the_mean_of_its_padded_prompts(original, folder, prompts):
    encoder = CLIPTextEncoder(dict(weights=str(folder)))
    names = tuple(map(str, range(len(prompts))))
    embeddings = encoder(Vocabulary(names, tuple(map(tuple, prompts)))).embeddings
    for embedding, texts in zip(embeddings, prompts, strict=True):
        each = original.encode_text(open_clip.tokenize(texts), normalize=True)
        torch.testing.assert_close(embedding, F.normalize(each.mean(dim=0), dim=0))


def test_many_prompts_keep_their_order(original, folder):
    names = tuple(f'{"very " * (number % 7)}odd {number}' for number in range(300))
    embeddings = CLIPTextEncoder(dict(weights=str(folder)))(Vocabulary(names)).embeddings
    torch.testing.assert_close(embeddings, original.encode_text(open_clip.tokenize(names), True))


def test_a_long_prompt_is_cut_as_open_clip_does_with_a_warning(original, folder):
    prompts = ('a ' * 75, 'b ' * 76)
    with pytest.warns(UserWarning, match="class 'long'") as caught:
        text = CLIPTextEncoder(dict(weights=str(folder)))(
            Vocabulary(('just fits', 'long'), tuple((prompt,) for prompt in prompts))
        )
    assert len(caught) == 1
    expected = original.encode_text(open_clip.tokenize(prompts), normalize=True)
    torch.testing.assert_close(text.embeddings, expected)


@torch.no_grad()
def test_embeddings_are_cached_only_while_the_weights_stand_still():
    encoder = CLIPTextEncoder(CLIP).eval()
    first = encoder(VOCABULARY).embeddings
    assert encoder(VOCABULARY).embeddings is first
    encoder.tower.text_projection.neg_()
    torch.testing.assert_close(encoder(VOCABULARY).embeddings, -first)
    encoder.tower.text_projection.data.neg_()
    torch.testing.assert_close(encoder.eval()(VOCABULARY).embeddings, first)
    with torch.enable_grad():
        assert encoder(VOCABULARY).embeddings.requires_grad


def test_an_encoder_built_in_inference_mode_works():
    expected = CLIPTextEncoder(CLIP)(VOCABULARY).embeddings
    with torch.inference_mode():
        embeddings = CLIPTextEncoder(CLIP).eval()(VOCABULARY).embeddings
    torch.testing.assert_close(embeddings, expected)
