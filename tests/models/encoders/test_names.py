"""The names, places and formats from which a model is loaded."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import open_clip
import pytest
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from mmovar.errors import InputError, WeightsError
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.clip_source import (
    CLIPSource,
    brings_architecture,
    is_at_hand,
    resolve_architecture,
)
from mmovar.models.encoders import progress
from mmovar.models.encoders.names import SIGLIP as SIGLIP_REPOSITORY
from mmovar.models.encoders.names import XCLIP, full_name
from mmovar.models.encoders.places import Repository
from mmovar.models.state_dicts import tower_weights
from mmovar.models.text_encoders import CLIPTextEncoder
from tests import families
from tests.families import SIGLIP2, letter_ids, write_open_clip, write_siglip, write_tokenizer
from tests.hub import serve
from tests.tiny import ARCHITECTURE, SIZE, VOCABULARY, perturb, small_checkpoint, small_model

pytestmark = pytest.mark.filterwarnings('ignore:A prompt for the class')


def weights_of(source):
    return tower_weights(*source.towers)


def edited(folder, copy, filename, change):
    shutil.copytree(folder, copy)
    settings = json.loads((copy / filename).read_text())
    change(settings)
    (copy / filename).write_text(json.dumps(settings))
    return str(copy)


@pytest.mark.parametrize(
    ('typed', 'name'),
    [
        ('clip', 'openai'),
        ('SigLIP', f'hf-hub:{SIGLIP_REPOSITORY}'),
        ('siglip2', 'hf-hub:timm/ViT-B-16-SigLIP2'),
        ('org/name-1.5', 'hf-hub:org/name-1.5'),
        ('hf-hub:org/name', 'hf-hub:org/name'),
        ('https://huggingface.co/org/name/', 'hf-hub:org/name'),
        ('runs/gone.pth', 'runs/gone.pth'),
        ('a/b/c', 'a/b/c'),
        ('laion2b_s34b_b88k', 'laion2b_s34b_b88k'),
        # These are on the disk, and must stay paths from another working directory too.
        ('models/mine', './models/mine'),
        ('local-dir:models/mine', './models/mine'),
        ('pe-core', './pe-core'),
    ],
)
def test_a_name_has_one_spelling(typed, name, tmp_path, monkeypatch):
    for folder in ('models/mine', 'pe-core', 'clip', 'elsewhere'):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / 'pe-core/config.json').touch()
    monkeypatch.chdir(tmp_path)
    assert full_name(typed) == name
    monkeypatch.chdir(tmp_path / 'elsewhere')
    assert full_name(name) == name


@pytest.mark.parametrize('name', ['siglip', SIGLIP_REPOSITORY, 'hf-hub:org/copy', 'org/copy'])
def test_a_repository_in_transformers_format_brings_all_that_it_expects(
    name, saved_siglip, siglip, monkeypatch
):
    asked = serve(monkeypatch, dict.fromkeys([SIGLIP_REPOSITORY, 'org/copy'], saved_siglip[0]))
    source = CLIPSource(weights=name)
    assert brings_architecture(name) and is_at_hand(name)
    assert 'model.safetensors' not in asked
    assert_close(weights_of(source), weights_of(CLIPSource(**siglip)))

    asked.clear()
    stored = CLIPSource(json.loads(json.dumps(source.architecture)), source.weights, deferred=True)
    CLIPTextEncoder(stored)
    assert asked == []
    for each in (source, stored):
        assert (each.mean, each.std, each.image_size) == ([0.5] * 3, [0.5] * 3, SIZE)
        assert each.squash == source.squash
    assert_close(weights_of(stored.pretrained()), weights_of(source))


def test_clip_is_openais_whatever_architecture_the_config_had():
    source, default = CLIPSource('ViT-L-14', 'clip'), CLIPSource()
    assert source.architecture == open_clip.get_model_config('ViT-B-16-quickgelu')
    assert (source.weights, source.mean) == (default.weights, default.mean)
    assert (source.image_size, source.squash) == (224, False)


def small_clip_config(kind, **text):
    tower = dict(hidden_size=16, intermediate_size=40, num_attention_heads=2, num_hidden_layers=2)
    vision = dict(tower, image_size=SIZE, patch_size=4)
    return kind(vision_config=vision, text_config=dict(tower, **text), projection_dim=8)


@pytest.mark.parametrize('has_own_tokenizer', [False, True])
def test_clip_in_transformers_format_agrees_with_transformers(has_own_tokenizer, tmp_path):
    text, tokens = {}, open_clip.tokenize(VOCABULARY.names)
    if has_own_tokenizer:
        text = dict(vocab_size=30, max_position_embeddings=families.CONTEXT, eos_token_id=1)
        tokens = torch.tensor([letter_ids(name, pad_id=0) for name in VOCABULARY.names])
        write_tokenizer(tmp_path, dict(content='<pad>'))
    torch.manual_seed(0)
    model = perturb(transformers.CLIPModel(small_clip_config(transformers.CLIPConfig, **text)))
    model.eval().save_pretrained(tmp_path)
    processor = dict(image_processor=dict(image_mean=[0.1, 0.2, 0.3]))
    (tmp_path / 'processor_config.json').write_text(json.dumps(processor))

    source, frames = CLIPSource(weights=str(tmp_path)), torch.randn(2, 3, SIZE, SIZE)
    theirs = model(input_ids=tokens, pixel_values=frames)
    assert_close(F.normalize(CLIPBackbone(source)(frames).flatten(1)), theirs.image_embeds)
    assert_close(CLIPTextEncoder(source)(VOCABULARY).embeddings, theirs.text_embeds)
    assert (source.mean, source.squash) == ([0.1, 0.2, 0.3], False)


def test_xclips_towers_have_a_name_of_their_own(tmp_path, monkeypatch):
    config = small_clip_config(transformers.XCLIPConfig)
    config.vision_config.update(dict(mit_hidden_size=8, mit_intermediate_size=8))
    model = transformers.XCLIPModel(config)
    model.save_pretrained(tmp_path)
    serve(monkeypatch, {XCLIP: tmp_path})
    source = CLIPSource(weights='xclip-towers')
    assert_close(source.towers[0].proj, model.visual_projection.weight.T)
    assert_close(source.towers[0].ln_pre.weight, model.vision_model.pre_layernorm.weight)
    assert source.weights == 'xclip-towers'
    for whole in (XCLIP, f'hf-hub:{XCLIP}', str(tmp_path)):
        with pytest.raises(WeightsError, match='weights to xclip-towers'):
            CLIPSource(weights=whole)


def test_shards_half_precision_and_pytorchs_files_load_alike(saved_siglip, siglip, tmp_path):
    expected = weights_of(CLIPSource(**siglip))
    write_siglip(tmp_path / 'shards', max_shard_size='10KB')
    assert len(list(tmp_path.glob('shards/*.safetensors'))) > 1
    assert_close(weights_of(CLIPSource(weights=str(tmp_path / 'shards'))), expected)

    old = shutil.copytree(saved_siglip[0], tmp_path / 'old')
    halves = {name: each.half() for name, each in load_file(old / 'model.safetensors').items()}
    torch.save(halves, old / 'pytorch_model.bin')
    (old / 'model.safetensors').unlink()
    assert_close(weights_of(CLIPSource(weights=str(old))), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize('way', ['tag', 'file'])
def test_a_tag_or_bare_file_of_siglip_finds_its_tokenizer_and_pixels(way, tmp_path, monkeypatch):
    model = write_open_clip(tmp_path / 'published', SIGLIP2)
    serve(monkeypatch, {'timm/ViT-B-16-SigLIP2': tmp_path / 'published'})
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, 'ViT-B-16-SigLIP2', SIGLIP2)
    file = shutil.copy(tmp_path / 'published/open_clip_model.safetensors', tmp_path)
    source = CLIPSource('ViT-B-16-SigLIP2', dict(tag='webli', file=file)[way])
    tokens = torch.tensor([letter_ids(name, pad_id=0) for name in VOCABULARY.names])
    for each in (source, CLIPSource(source.architecture, source.weights)):
        assert_close(CLIPTextEncoder(each)(VOCABULARY).embeddings, model.encode_text(tokens, True))
        assert (each.mean, each.squash) == ([0.5] * 3, True)


@pytest.mark.parametrize('suffix', ['.pth', '.safetensors'])
@pytest.mark.parametrize('family', ['clip', 'siglip'])
def test_a_checkpoints_towers_serve_as_pretrained_weights(family, suffix, siglip, tmp_path):
    options = dict(model__data_preprocessor=dict(mean=[51.0] * 3))
    options |= dict(model__clip=siglip) if family == 'siglip' else {}
    path = str(small_checkpoint('simva/demo', tmp_path / f'tuned{suffix}', **options))
    tuned, source = perturb(small_model('simva/demo', **options)), CLIPSource(weights=path)
    assert brings_architecture(path)
    assert_close(weights_of(source), tower_weights(tuned.backbone.tower, tuned.text_encoder.tower))
    ours, theirs = CLIPTextEncoder(source)(VOCABULARY), tuned.text_encoder(VOCABULARY)
    for name in ('embeddings', 'logit_scale', 'logit_bias'):
        assert_close(getattr(ours, name), getattr(theirs, name))
    assert source.mean == pytest.approx([0.2] * 3)


@pytest.mark.parametrize('deferred', [False, True])
def test_openais_weights_need_quickgelu_even_if_loading_is_deferred(deferred):
    with pytest.raises(WeightsError, match="Name it 'ViT-B-32-quickgelu'"):
        CLIPSource('ViT-B-32', 'openai', deferred)
    assert CLIPSource('ViT-B-32-quickgelu', 'openai', deferred).architecture['quick_gelu']
    assert CLIPSource('ViT-L-14', 'laion2b_s32b_b82k', deferred).mean == [0.5] * 3


@pytest.mark.parametrize(
    ('filename', 'change', 'message'),
    [
        ('config.json', lambda c: c.update(model_type='bert'), "of the type 'bert'"),
        ('config.json', lambda c: c['text_config'].update(hidden_act='relu'), "act to 'relu'"),
        ('config.json', lambda c: c['vision_config'].update(num_hidden_layers=1), 'unexpected'),
        ('tokenizer_config.json', dict.clear, 'pad_token'),
        ('tokenizer.json', dict.clear, 'is not a tokenizer'),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(filename, change, message, siglip, tmp_path):
    with pytest.raises(WeightsError, match=message):
        _ = CLIPSource(weights=edited(siglip['weights'], tmp_path / 'a', filename, change)).towers


def test_missing_weights_are_never_left_at_zero(siglip, tmp_path):
    folder = shutil.copytree(siglip['weights'], tmp_path / 'siglip')
    state = load_file(siglip['weights'] + '/model.safetensors')
    del state['vision_model.encoder.layers.1.self_attn.k_proj.bias']
    save_file(state, folder / 'model.safetensors')
    with pytest.raises(WeightsError, match=r'missing, such as visual\.trunk\.blocks\.1\.attn\.qkv'):
        _ = CLIPSource(weights=str(folder)).towers


@pytest.mark.parametrize(
    ('tower', 'settings'),
    [
        ('vision_cfg', dict(timm_model_name='hf-hub:org/name')),
        ('vision_cfg', dict(timm_model_name='local-dir:folder')),
        ('vision_cfg', dict(timm_model_kwargs=dict(checkpoint_path='weights.pth'))),
        ('vision_cfg', dict(timm_model_kwargs=dict(pretrained_cfg_overlay=dict(file='a.pth')))),
        ('text_cfg', dict(hf_model_name='org/name')),
    ],
)
def test_an_architecture_may_name_no_file_or_repository_to_read(tower, settings):
    with pytest.raises(InputError, match="can't be used"):
        resolve_architecture(SIGLIP2 | {tower: SIGLIP2[tower] | settings})


def test_an_architecture_cannot_make_timm_download():
    eager = SIGLIP2 | dict(vision_cfg=SIGLIP2['vision_cfg'] | dict(timm_model_pretrained=True))
    built = [weights_of(CLIPSource(each, 'random')) for each in (eager, SIGLIP2)]
    assert_close(*built)


@pytest.mark.parametrize(
    ('name', 'repository'),
    [('clip', 'timm/vit_base_patch16_clip_224.openai'), ('pe-core', 'timm/PE-Core-B-16')],
)
def test_a_failed_download_names_the_repository_and_the_cause(name, repository):
    with pytest.raises(WeightsError, match=f'{repository} could not be .*no route to host'):
        _ = CLIPSource(weights=name).towers


def test_a_model_that_was_downloaded_before_needs_no_connection(saved_siglip, siglip, monkeypatch):
    serve(monkeypatch, {}, cached={'org/copy': saved_siglip[0]})
    assert_close(weights_of(CLIPSource(weights='org/copy')), weights_of(CLIPSource(**siglip)))


class Hub(BaseHTTPRequestHandler):
    """Answers as the hub does, and for ``mirror/model`` as a plain mirror does."""

    def do_HEAD(self):
        repository, _, filename = self.path[1:].partition('/resolve/main/')
        status, code = {
            'org/gated': (403, 'GatedRepo'),
            'org/mistyped': (401, 'RepoNotFound'),
            'org/model': (404, 'EntryNotFound'),
            'mirror/model': (404, None),
        }.get(repository, (404, None))
        is_there = filename == 'weights.bin'
        self.send_response(200 if is_there else status)
        headers = {'ETag': '"a"', 'X-Repo-Commit': 'c' * 40, 'Content-Length': 3000 * is_there}
        for key, value in (headers | ({'X-Error-Code': code} if code else {})).items():
            self.send_header(key, value)
        self.end_headers()
        return is_there

    def do_GET(self):
        self.wfile.write(b'w' * 3000 * self.do_HEAD())

    def log_message(self, *arguments):
        pass


def test_the_hubs_answers_are_told_apart_and_progress_is_shown(tmp_path, monkeypatch, capsys):
    def download(*arguments, **options):
        place = dict(endpoint=f'http://127.0.0.1:{server.server_port}', cache_dir=tmp_path)
        return huggingface_hub.file_download.hf_hub_download(*arguments, **options, **place)

    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', download)
    monkeypatch.setattr(huggingface_hub.constants, 'HF_HUB_OFFLINE', False)
    monkeypatch.setattr(progress, 'SECONDS_BETWEEN_LINES', 1e-9)
    with HTTPServer(('127.0.0.1', 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            for name, cause in [('org/gated', 'it is gated'), ('org/mistyped', 'no public repo')]:
                with pytest.raises(WeightsError, match=f'{name} could not be downloaded.*{cause}'):
                    Repository(name).find('config.json')
            for name in ('org/model', 'mirror/model'):
                assert Repository(name).find('config.json') is None
            assert Repository('org/model').first('weights.bin').read_bytes() == b'w' * 3000
        finally:
            server.shutdown()
    lines = capsys.readouterr().err
    assert 'Downloading weights.bin: 3.00kB of 3.00kB, 00:00 left\n' in lines
    assert '\r' not in lines


def test_a_bare_file_of_openais_needs_quickgelu(tmp_path):
    state = open_clip.CLIP(**ARCHITECTURE).state_dict() | dict(input_resolution=torch.tensor(SIZE))
    torch.save(state, file := tmp_path / 'weights.pt')
    with pytest.raises(WeightsError, match='Add -quickgelu'):
        _ = CLIPSource(dict(ARCHITECTURE, quick_gelu=False), str(file)).towers
    assert CLIPSource(dict(ARCHITECTURE, quick_gelu=True), str(file)).towers
