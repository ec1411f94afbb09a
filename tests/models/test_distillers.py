import warnings

import open_clip
import pytest
import torch
import torch.nn.functional as F
from mmengine.logging import MessageHub
from mmengine.optim import build_optim_wrapper

from mmovar.errors import InputError
from mmovar.layers.fusion_module import FusionModule
from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.necks import LayerwiseFusion
from mmovar.models.text_encoders import CLIPTextEncoder
from tests.tiny import (
    ARCHITECTURE,
    CLIP,
    VOCABULARY,
    losses_of,
    perturb,
    random_batch,
    small_config,
    small_model,
)

MLKD, FROSTER = 'mlkd_clip/hmdb51_b2n', 'froster/hmdb51_b2n'
LAYERS = FeatureRequest(layers=(1, 2))


def student_and_teacher(model):
    clips = model.data_preprocessor(random_batch())['inputs'].flatten(0, 1)
    return model.backbone.extract(clips, LAYERS), CLIPBackbone(CLIP).extract(clips, LAYERS)


@pytest.mark.parametrize(
    'name',
    [
        MLKD,
        FROSTER,
        'mlkd_clip/ablations/table4_direct_hmdb51',
        'mlkd_clip/ablations/table5_parallel_hmdb51',
        'simva_mlkd/hmdb51_b2n',
    ],
)
def test_the_loss_starts_at_zero_when_the_student_is_the_teacher(name):
    model = small_model(name, model__backbone__type='mmovar.CLIPBackbone')

    def distillation():
        return sum(v for k, v in losses_of(model, random_batch()).items() if 'distill' in k)

    assert distillation() < 1e-6
    perturb(model.backbone)
    assert distillation() > 1e-3


@pytest.mark.parametrize('name', [MLKD, FROSTER])
def test_the_teacher_never_changes_and_is_in_no_checkpoint_optimizer_or_prediction(name):
    model = small_model(name)
    keys, teacher = set(model.state_dict()), model.distiller.teacher
    model.eval().test_step(random_batch())
    assert not {'backbone', 'text_encoder'} & vars(teacher).keys()

    wrapper = build_optim_wrapper(
        model, small_config(name, optim_wrapper__optimizer__lr=0.01).optim_wrapper
    )
    for seed in range(3):
        model.train().train_step(random_batch(seed=seed), wrapper)
    pretrained = CLIPBackbone(CLIP).state_dict()
    assert not torch.equal(model.backbone.tower.proj, pretrained['tower.proj'])
    torch.testing.assert_close(teacher.backbone.state_dict(), pretrained, rtol=0, atol=0)
    assert set(model.state_dict()) == keys
    held = [*model.state_dict().values(), *wrapper.optimizer.state]
    teachers = [*teacher.backbone.parameters(), *teacher.text_encoder.parameters()]
    assert not {each.data_ptr() for each in held} & {each.data_ptr() for each in teachers}


def test_mlkds_loss_is_equations_6_to_8():
    model = perturb(small_model(MLKD))

    def fused(fusion, video):
        return fusion.stages[1](video.layers[2] + fusion.stages[0](video.layers[1]))

    student, teacher = student_and_teacher(model)
    ours, theirs = model.distiller.fusion, model.distiller.teacher_fusion
    assert ours is not theirs
    expected = 2 * ((fused(ours, student) - fused(theirs, teacher)) ** 2).mean()
    torch.testing.assert_close(losses_of(model, random_batch())['loss_distill'], expected)


def test_direct_and_summed_distillation():
    direct = perturb(small_model('mlkd_clip/ablations/table4_direct_hmdb51'))
    summed = perturb(small_model('mlkd_clip/ablations/table4_summed_hmdb51'))
    student, teacher = student_and_teacher(direct)
    first, second = (student.layers[layer] - teacher.layers[layer] for layer in (1, 2))
    losses = [losses_of(model, random_batch())['loss_distill'] / 2 for model in (direct, summed)]
    expected = [(first**2).mean() + (second**2).mean(), ((first + second) ** 2).mean()]
    torch.testing.assert_close(losses, expected)


@pytest.mark.parametrize('temporal', ['sequential', 'parallel', None])
def test_the_fusion_module_agrees_with_pytorchs_attention(temporal):
    module, tokens = perturb(FusionModule(8, 2, temporal), 0.3), torch.randn(1, 3, 5, 8)
    attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    attention.in_proj_weight, attention.in_proj_bias = module.qkv.weight, module.qkv.bias
    attention.out_proj = module.out
    convolved = tokens + module.temporal(tokens) if temporal else tokens
    normed = module.attention_norm(convolved if temporal == 'sequential' else tokens)[0]
    torch.testing.assert_close(module(tokens), convolved + attention(normed, normed, normed)[0])


def test_fusion_starts_as_the_sum():
    layers = torch.randn(3, 1, 2, 5, 8)
    torch.testing.assert_close(LayerwiseFusion(8, 3, 2)(list(layers)), layers.sum(dim=0))


def test_frosters_loss_and_logits():
    model = perturb(small_model(FROSTER))
    student, teacher = student_and_teacher(model)
    texts = model.text_encoder(VOCABULARY)
    frames = F.normalize(student.frames, dim=-1)

    def term(z, projector, target):
        projected = z + 0.1 * F.gelu(z @ projector.down.weight.T) @ projector.up.weight.T
        return 2 * (1 - F.cosine_similarity(projected, target, dim=-1)).mean()

    logits = (texts.logit_scale * frames @ texts.embeddings.T).mean(dim=1)
    taught = CLIPTextEncoder(CLIP)(VOCABULARY).embeddings
    expected = dict(
        loss_global=F.cross_entropy(logits, torch.arange(2)),
        loss_distill_video=term(frames, model.distiller.video_projector, teacher.frames),
        loss_distill_text=term(texts.embeddings, model.distiller.text_projector, taught),
    )
    losses = losses_of(model, random_batch())
    torch.testing.assert_close({name: losses[name] for name in expected}, expected)


@pytest.mark.parametrize(
    ('teacher_fusion', 'collapses'), [(None, True), (dict(type='mmovar.LayerSum'), False)]
)
def test_a_collapsing_target_raises_the_warning(teacher_fusion, collapses, request):
    model = small_model(MLKD, model__distiller__teacher_fusion=teacher_fusion)
    unrelated = open_clip.CLIP(**ARCHITECTURE).visual
    model.backbone.tower = unrelated.requires_grad_(False)
    optimizer = torch.optim.Adam(model.distiller.parameters(), lr=0.02)
    log = MessageHub.get_instance(request.node.name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        for seed in range(60):
            losses = losses_of(model, random_batch(1, seed=seed))
            log.update_scalars({f'train/{name}': value for name, value in losses.items()})
            optimizer.zero_grad()
            losses['loss_distill'].backward()
            optimizer.step()
    assert sum('collapsing' in str(warning.message) for warning in caught) == collapses


def test_layers_that_clip_lacks_are_refused():
    with pytest.raises(InputError, match='run from 1 to 2'):
        small_model(MLKD, model__distiller__layers=(2, 6))
