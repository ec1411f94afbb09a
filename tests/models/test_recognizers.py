import copy
import itertools
import random

import pytest
import torch
from mmengine.runner.checkpoint import load_state_dict
from torch.utils._python_dispatch import TorchDispatchMode

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError, WeightsError
from tests.tiny import CLIP, FRAMES, losses_of, perturb, random_batch, small_model

BACKBONES = [
    dict(type='mmovar.CLIPBackbone'),
    dict(type='mmovar.OpenVCLIPBackbone'),
    dict(type='mmovar.STAdapterBackbone', hidden=4),
    dict(type='mmovar.AIMBackbone', num_frames=FRAMES),
]
DISTILLERS = [
    None,
    dict(type='mmovar.ResidualDistiller'),
    dict(
        type='mmovar.MultiLayerDistiller', layers=(1, 2), fusion=dict(type='mmovar.LayerwiseFusion')
    ),
]


def gradients(model, batch):
    model.zero_grad()
    model.parse_losses(losses_of(model.train(), batch))[0].backward()
    return {name: w.grad for name, w in model.named_parameters() if w.requires_grad}


@pytest.mark.parametrize(
    ('name', 'backbone', 'distiller'),
    list(itertools.product(['vifi_clip/demo', 'simva/demo'], BACKBONES, DISTILLERS)),
)
def test_any_backbone_distiller_and_head_combine_and_recompute_exactly(name, backbone, distiller):
    if backbone['type'] != 'mmovar.CLIPBackbone':
        backbone = dict(backbone, patches='tokens')
    model = perturb(
        small_model(
            name, model__backbone=backbone, model__distiller=distiller, model__recompute=True
        )
    )
    recomputed = gradients(model, random_batch())
    switches = [module for module in model.modules() if hasattr(module, 'recompute')]
    assert len(switches) >= 2 and all(module.recompute for module in switches)
    for module in switches:
        module.recompute = False
    assert all(gradient is not None for gradient in recomputed.values())
    torch.testing.assert_close(recomputed, gradients(model, random_batch()))


@pytest.mark.parametrize('recompute', [False, True])
def test_open_vclip_adds_half_the_gradient_at_the_interpolated_weights(recompute):
    name, batch = 'open_vclip/hmdb51_b2n', random_batch(seed=5)
    model = perturb(small_model(name, model__recompute=recompute))
    before = copy.deepcopy(model.state_dict())
    ours = gradients(model, batch)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)

    plain = small_model(name, model__type='mmovar.OpenVocabRecognizer')
    clip, share = copy.deepcopy(plain.state_dict()), random.Random(5).uniform(0, 0.6)
    plain.load_state_dict(before)
    first = gradients(plain, batch)
    plain.load_state_dict({k: share * clip[k] + (1 - share) * before[k] for k in clip})
    second = gradients(plain, batch)
    expected = {name: first[name] + 0.5 * second[name] for name in first}
    torch.testing.assert_close(ours, expected, rtol=1e-3, atol=1e-4)


@torch.no_grad()
def test_views_are_averaged_and_vocabularies_and_failures_may_share_a_batch():
    model = perturb(small_model('simva/demo')).eval()
    first = random_batch(2, views=3)
    second = random_batch(1, views=3, vocabulary=Vocabulary(('swim', 'fly')), seed=1)
    first['data_samples'][1].set_metainfo(dict(error='cut short'))
    first['inputs'][1] = torch.empty(0)
    records = model.test_step({key: first[key] + second[key] for key in first})
    assert ['pred_score' in record for record in records] == [True, False, True]
    assert not any('vocabulary' in record for record in records)
    for record, batch in [(records[0], first), (records[2], second)]:
        views = [
            model.test_step(dict(inputs=[view[None]], data_samples=batch['data_samples'][:1]))[0]
            for view in batch['inputs'][0]
        ]
        expected = torch.stack([view.pred_score for view in views]).mean(dim=0)
        torch.testing.assert_close(record.pred_score, expected)
        assert record.pred_label == expected.argmax()


def test_the_tensor_mode_gives_logits_or_frames():
    model = small_model('vifi_clip/demo').eval()
    data = model.data_preprocessor(random_batch())
    records = model.test_step(random_batch())
    torch.testing.assert_close(model(**data), torch.cat([each.view_logits for each in records]))
    assert model(data['inputs']).shape == (2, FRAMES, 8)


def test_mmengines_lenient_loader_is_strict_here():
    simva, vifi = small_model('simva/demo'), small_model('vifi_clip/demo')
    with pytest.raises(WeightsError, match='are missing, such as neck'):
        load_state_dict(simva, vifi.state_dict())
    with pytest.raises(WeightsError, match='are unexpected, such as neck'):
        load_state_dict(vifi, simva.state_dict())


def test_either_side_may_lack_a_distiller_but_not_have_another():
    trained = perturb(small_model('mlkd_clip/demo'))
    bare = small_model('mlkd_clip/demo', model__distiller=None)
    bare.load_state_dict(trained.state_dict())
    assert torch.equal(bare.backbone.tower.proj, trained.backbone.tower.proj)
    trained.load_state_dict(bare.state_dict())
    with pytest.raises(WeightsError, match='distiller'):
        trained.load_state_dict(small_model('froster/demo').state_dict())


def test_deferred_weights_must_arrive():
    model = small_model('vifi_clip/demo', model__clip=dict(CLIP, weights='gone.pt', deferred=True))
    with pytest.raises(WeightsError, match='no checkpoint has been loaded'):
        model.test_step(random_batch())


def test_parts_that_would_be_ignored_and_samples_without_classes_are_refused():
    with pytest.raises(InputError, match='has no use for a neck'):
        small_model('simva/demo', model__head=dict(type='mmovar.CosineHead', _delete_=True))
    with pytest.raises(InputError, match='needs a neck'):
        small_model('simva/demo', model__neck=None)
    batch = random_batch()
    batch['data_samples'][0].pop('vocabulary')
    with pytest.raises(InputError, match='AttachVocabulary'):
        losses_of(small_model('vifi_clip/demo'), batch)


@pytest.mark.parametrize(
    'name', ['simva/k400_zs', 'mlkd_clip/demo', 'froster/demo', 'open_vclip/demo', 'aim/demo']
)
def test_a_step_never_reads_a_tensor_back_to_the_host(name):
    waits = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if any(word in str(operator) for word in ('local_scalar', 'nonzero', 'masked_select')):
                waits.append(operator)
            return operator(*args, **(kwargs or {}))

    model = small_model(name)
    gradients(model, random_batch())  # Tokenizing and building the teacher happen once.
    data = model.data_preprocessor(random_batch(), training=True)
    with Watch():
        model.parse_losses(model(**data, mode='loss'))[0].backward()
    assert waits == []
