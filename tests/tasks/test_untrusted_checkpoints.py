import json
import sys

import pytest
import torch
from mmaction.registry import MODELS

import mmovar
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.vetting import vet
from mmovar.config.loading import load_config
from mmovar.errors import WeightsError
from tests.predicting import LABELS, rewritten
from tests.tiny import small_checkpoint


def foreign(**model):
    return dict(type='mmovar.ForeignBackbone', model=model, channels=512)


def put(description, place, value):
    *parents, last = place
    for key in parents:
        description = description[key]
    description[last] = value


@pytest.fixture
def marker(tmp_path, monkeypatch):
    """The file that appears when the module ``payload`` is so much as imported."""
    marker = tmp_path / 'marker'
    (tmp_path / 'payload.py').write_text(f'open({str(marker)!r}, "w").close()\nrun = dict\n')
    monkeypatch.syspath_prepend(tmp_path)
    yield marker
    sys.modules.pop('payload', None)


PAYLOAD = dict(type='payload.run')


def test_the_registry_would_run_the_payload(marker):
    MODELS.build(PAYLOAD)
    assert marker.exists()


@pytest.mark.parametrize(
    ('place', 'value'),
    [
        (['model', 'type'], 'payload.run'),
        (['model', '_scope_'], 'payload'),
        (['model', 'head'], PAYLOAD),
        (['model', 'head', 'type'], 'mmovar.payload.run'),
        (['model', 'head', 'type'], 'mmaction.payload.run'),
        (['model', 'neck', 'shortlist'], PAYLOAD),
        (['model', 'distiller'], dict(fusion=[[PAYLOAD]])),
        (['model', 'data_preprocessor', 'type'], 'payload.run'),
        (['model', 'data_preprocessor', 'blending'], PAYLOAD),
        (['model', 'backbone', 'clip'], dict(weights='payload.py')),
        (['model', 'backbone'], foreign(**PAYLOAD)),
        (['model', 'backbone'], foreign(type='Recognizer3D')),
        (['model', 'backbone'], foreign(type='timm.local-dir:resnet18')),
        (['model', 'backbone'], foreign(type='mmpretrain.TIMMBackbone', model_name='resnet18')),
        (['model', 'backbone'], foreign(type='ResNet', depth=18, act_cfg=PAYLOAD)),
        (['model', 'backbone'], foreign(type='ResNet', depth=18, _scope_='payload')),
        (['model', 'backbone'], foreign(type='ResNet', padding_mode='payload')),
        (['model', 'backbone'], foreign(type='ResNet', weights=['./payload.py'])),
        (['test_pipeline', 1], PAYLOAD),
        (['test_pipeline', 1, '_scope_'], 'payload'),
        (['test_pipeline', 1, 'crop_size'], [PAYLOAD]),
        (['test_pipeline', 1], dict(type='RandomApply', transforms=[PAYLOAD])),
        (['test_pipeline', 1], dict(type='mmovar.AttachVocabulary', classes='payload.py')),
    ],
)
def test_nothing_stored_is_executed(place, value, simva, marker, tmp_path):
    path = rewritten(simva, tmp_path / 'bad.pth', lambda stored: put(stored, place, value))
    with pytest.raises(WeightsError, match=r"bad.pth can't be used: it (names|sets) "):
        mmovar.Predictor(path)
    assert not marker.exists()


def test_whatever_names_a_file_is_dropped(simva):
    description = read_checkpoint(simva).description.to_dict()
    description['model']['clip']['weights'] = '/clip.bin'
    description['model']['backbone'] = foreign(
        type='timm.resnet18.a1_in1k',
        pretrained=True,
        checkpoint_path='/weights.pth',
        pretrained_cfg_overlay=dict(file='/weights.pth'),
        init_cfg=dict(type='Pretrained', checkpoint='/weights.pth'),
        out_indices=[3],
    )
    description['test_pipeline'][0] = dict(type='DecordInit', io_backend='memcached')
    model, pipeline = vet(ModelDescription.from_dict(description))
    assert model['backbone']['model'] == dict(type='timm.resnet18.a1_in1k', out_indices=[3])
    assert '/clip.bin' not in str(model)
    assert pipeline[0] == dict(type='DecordInit')


@pytest.mark.parametrize('name', ['vifi_clip', 'open_vclip', 'froster', 'aim', 'simva_mlkd'])
def test_the_recipes_pass(name):
    config = load_config(f'{name}/hmdb51_b2n')
    model, steps = vet(ModelDescription.of(config))
    assert model['backbone'] == config.model.backbone
    assert steps == json.loads(json.dumps(config.test_dataloader.dataset.pipeline))


@pytest.mark.parametrize(
    'tower',
    [
        dict(type='timm.test_resnet', out_indices=[0]),
        dict(type='MobileNetV2', widen_factor=0.5, out_indices=[3], norm_cfg=dict(type='BN2d')),
    ],
)
def test_foreign_backbones_load(tower, clip, tmp_path):
    backbone = dict(foreign(**tower), channels=32)
    path = small_checkpoint('clip/zs', tmp_path / 'foreign.pth', model__backbone=backbone)
    assert mmovar.Predictor(path).predict(clip, LABELS).label in LABELS


@pytest.mark.parametrize(
    ('place', 'value', 'message'),
    [
        (['model'], dict(type='Recognizer3D'), 'closed-set'),
        (['model'], 3, 'describes no model'),
        (['model', 'head', 'novelty'], 1, 'Upgrade mmovar'),
        (['model', 'head', 'type'], torch.float32, 'describes no model'),
        (['model', 'neck', 'depth'], 2, 'weights are missing'),
        (['test_pipeline'], [], 'no test pipeline'),
    ],
)
def test_an_unusable_description_gets_a_message(place, value, message, simva, tmp_path):
    path = rewritten(simva, tmp_path / 'odd.pth', lambda stored: put(stored, place, value))
    with pytest.raises(WeightsError, match=message):
        mmovar.Predictor(path)
