"""Every method runs on SigLIP, and the frame-by-frame ones on the other families."""

import copy
import random
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

import mmovar
from mmovar.catalog import build_vocabulary
from mmovar.catalog.prompts import tokenizing
from mmovar.checkpoints.averaging import average, ensemble
from mmovar.checkpoints.files import read_checkpoint, write_checkpoint
from mmovar.config.loading import load_config
from mmovar.errors import WeightsError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.state_dicts import TOKENIZER, tower_weights
from mmovar.video import write_video
from tests.families import PE_CORE, SIGLIP2, write_open_clip
from tests.predicting import LABELS, blotches, command, predicted
from tests.tiny import losses_of, perturb, random_batch, small_checkpoint, small_model

FRAME_BY_FRAME = ['vifi_clip', 'simva']
ACROSS_FRAMES = ['simva_mlkd', 'mlkd_clip', 'open_vclip', 'froster', 'aim', 'st_adapter']
SMALL_SIMVA = dict(model__neck__depth=1, model__backbone__grid=2)
pytestmark = pytest.mark.filterwarnings('ignore:A prompt for the class')


def gradients(model, batch):
    model.zero_grad()
    model.parse_losses(losses_of(model.train(), batch))[0].backward()
    return {name: w.grad for name, w in model.named_parameters() if w.requires_grad}


def check_trains_and_predicts(method, clip, **options):
    model = perturb(small_model(f'{method}/demo', model__clip=clip, **options))
    found = gradients(model, random_batch())
    # DDP stops at a weight that is in no loss.
    assert [name for name, gradient in found.items() if gradient is None] == []
    assert all(gradient.isfinite().all() for gradient in found.values())
    with torch.no_grad():
        first, second = (each.pred_score for each in model.eval().test_step(random_batch()))
    assert_close(first.sum(), torch.tensor(1.0))
    assert not torch.equal(first, second)


@pytest.mark.parametrize('method', FRAME_BY_FRAME + ACROSS_FRAMES)
def test_every_method_trains_and_predicts_on_siglip(method, siglip):
    check_trains_and_predicts(method, siglip)


@pytest.mark.parametrize('method', FRAME_BY_FRAME)
@pytest.mark.parametrize('architecture', [SIGLIP2, PE_CORE], ids=['siglip2', 'pe-core'])
def test_frame_by_frame_methods_train_and_predict_on_the_others(method, architecture, tmp_path):
    write_open_clip(tmp_path, architecture)
    patches = 'tokens' if architecture is PE_CORE else 'shares'
    check_trains_and_predicts(method, dict(weights=str(tmp_path)), model__backbone__patches=patches)


@pytest.mark.parametrize('method', ['mlkd_clip', 'froster'])
def test_the_teacher_is_the_pretrained_siglip_even_when_a_checkpoint_brings_the_student(
    method, siglip
):
    def distillation(weights):
        clip = dict(siglip, architecture=CLIPSource(**siglip).architecture, deferred=True)
        model = small_model(name, **options, model__clip=clip)
        model.load_state_dict(weights)
        return sum(v for k, v in losses_of(model, random_batch()).items() if 'distill' in k)

    name, options = f'{method}/hmdb51_b2n', dict(model__backbone__type='mmovar.CLIPBackbone')
    student = small_model(name, **options, model__clip=siglip)
    assert distillation(student.state_dict()) < 1e-5
    perturb(student.backbone)
    assert distillation(student.state_dict()) > 1e-3


def test_open_vclip_interpolates_towards_siglip(siglip):
    name, batch = 'open_vclip/hmdb51_b2n', random_batch(seed=5)
    model = perturb(small_model(name, model__clip=siglip))
    plain = small_model(name, model__clip=siglip, model__type='mmovar.OpenVocabRecognizer')
    start, share = copy.deepcopy(plain.state_dict()), random.Random(5).uniform(0, 0.6)
    plain.load_state_dict(model.state_dict())
    here = gradients(plain, batch)
    for key, weight in plain.named_parameters():
        weight.data.lerp_(start[key], share)
    there = gradients(plain, batch)
    expected = {key: here[key] + 0.5 * there[key] for key in here}
    assert_close(gradients(model, batch), expected, rtol=1e-3, atol=1e-4)


@pytest.fixture(scope='module')
def simva(siglip, tmp_path_factory):
    path = tmp_path_factory.mktemp('simva') / 'simva.pth'
    return small_checkpoint('simva/demo', path, model__clip=siglip, **SMALL_SIMVA)


@pytest.fixture(scope='module')
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp('video') / 'clip.mp4'
    write_video(path, blotches(12), 10)
    return path


def test_ensembling_and_averaging_mix_the_towers_and_keep_the_tokenizer(simva, siglip):
    tuned, pretrained = read_checkpoint(simva), tower_weights(*CLIPSource(**siglip).towers)
    mixed = ensemble(tuned, 0.25)
    for name, weight in pretrained.items():
        assert_close(mixed.weights[name], 0.75 * weight + 0.25 * tuned.weights[name])
    for each in (mixed, average([tuned, tuned])):
        assert_close(each.weights[TOKENIZER], tuned.weights[TOKENIZER])


@pytest.mark.parametrize('suffix', ['.pth', '.safetensors'])
def test_a_checkpoint_loads_alone_with_its_tokenizer(suffix, siglip, video, tmp_path, monkeypatch):
    folder = shutil.copytree(siglip['weights'], tmp_path / 'siglip')
    clip, path = dict(weights=str(folder)), tmp_path / f'alone{suffix}'
    small_checkpoint('vifi_clip/demo', path, model__clip=clip)
    trained = perturb(small_model('vifi_clip/demo', model__clip=clip)).eval()
    vocabulary = build_vocabulary(LABELS, read_checkpoint(path).description.prompts)
    expected = trained.text_encoder(vocabulary).embeddings.detach()
    shutil.rmtree(folder)

    monkeypatch.setattr(tokenizing, '_PARSED', {})
    predictor = mmovar.Predictor(path)
    np.testing.assert_allclose(predictor.embed_labels(LABELS), expected, atol=1e-6)
    assert len(predictor.predict(video, LABELS).ranking) == len(LABELS)


def test_a_damaged_tokenizer_is_never_used(simva, tmp_path, monkeypatch):
    checkpoint = read_checkpoint(simva)
    checkpoint.weights[TOKENIZER] = checkpoint.weights[TOKENIZER].flip(0)
    write_checkpoint(checkpoint, tmp_path / 'damaged.pth')
    monkeypatch.setattr(tokenizing, '_PARSED', {})
    with pytest.raises(WeightsError, match=r'tokenizer.*damaged'):
        mmovar.Predictor(tmp_path / 'damaged.pth').embed_labels(LABELS)


def test_explain_draws_siglips_patches(simva, video, tmp_path, capsys):
    flags = ['--checkpoint', simva, '--labels', *LABELS, '-o', tmp_path / 'why.png']
    status, out, err = command(capsys, 'explain', video, *flags)
    assert status == 0, err
    assert mmovar.Predictor(simva).predict(video, LABELS).ranking[0].label in out
    assert (tmp_path / 'why.png').read_bytes().startswith(b'\x89PNG')


def test_onnx_agrees_on_siglip(simva, siglip, tmp_path, capsys):
    graph = tmp_path / 'model.onnx'
    status, _, err = command(capsys, 'export', '--checkpoint', simva, '-o', graph)
    assert status == 0, err
    assert b'TemplateProcessing' not in graph.read_bytes()
    model = small_model('simva/demo', model__clip=siglip, **SMALL_SIMVA).eval()
    model.load_state_dict(read_checkpoint(simva).weights)
    batch = random_batch(clips=3)
    with torch.no_grad():
        labels = model.text_encoder(batch['data_samples'][0].vocabulary).embeddings
        expected = model(**model.data_preprocessor(batch))
    clips = torch.cat(random_batch(clips=3)['inputs']).permute(0, 2, 3, 4, 1)
    inputs = dict(clips=clips.numpy(), label_embeddings=labels.numpy())
    (logits,) = onnxruntime.InferenceSession(graph).run(['logits'], inputs)
    np.testing.assert_allclose(logits, expected, atol=5e-5, rtol=1e-4)


def test_the_default_prompt_gives_way_to_the_users(siglip, video, capsys):
    model, typed = siglip['weights'], ['a photo of jumping.', 'a lawn']
    own = mmovar.Predictor(model).embed_labels(['jumping'])
    bare = mmovar.Predictor(model, prompt='name')
    np.testing.assert_allclose(own[0], bare.embed_labels(typed)[0], atol=1e-6)
    (result,) = predicted(capsys, video, '--model', model, '--prompt', 'name', '--labels', *typed)
    assert result['independent'] == pytest.approx(bare.predict(video, typed).independent)

    options = {'model.clip.weights': model, 'prompts.descriptions': dict(jump='A leap.')}
    prompts = load_config('simva_residual/custom', options).train_dataloader.dataset.prompts
    assert build_vocabulary(['jump'], prompts).prompts == (('jump: A leap.',),)
