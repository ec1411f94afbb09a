"""Hold the resolved configs to the papers' settings, which are written out again here."""

from functools import cache
from typing import NamedTuple

import pytest

from mmovar.config.loading import load_config
from mmovar.config_files import CONFIG_ROOT


class Recipe(NamedTuple):
    frames: int
    stride: int | None
    views: int
    batch: int
    epochs: int
    warmup: int
    rate: float
    new_rate: float
    decay: float
    prompts: str


# fmt: off
RECIPES = {
    ('simva', 'zs'):       Recipe(16, None, 1,  64,  5, 1, 2e-6,    1e-5,    0.01,  'described'),
    ('simva', 'fs'):       Recipe(16, None, 1,  32, 60, 5, 2e-6,    1e-4,    0.01,  'described'),
    ('simva', 'b2n'):      Recipe(16, None, 1,  32, 12, 2, 2e-6,    1e-4,    0.01,  'described'),
    ('simva_mlkd', 'b2n'): Recipe(16, None, 1,  32, 12, 2, 2e-6,    1e-4,    0.01,  'described'),
    ('vifi_clip', 'zs'):   Recipe(32, None, 1, 256, 10, 5, 8e-6,    8e-6,    0.001, 'photo'),
    ('vifi_clip', 'fs'):   Recipe(32, None, 1,  64, 50, 5, 2e-6,    2e-6,    0.001, 'photo'),
    ('vifi_clip', 'b2n'):  Recipe(32, None, 1,  64, 11, 5, 2e-6,    2e-6,    0.001, 'photo'),
    ('mlkd_clip', 'b2n'):  Recipe(8,  16,   3,  32, 12, 2, 3.33e-6, 3.33e-6, 0.01,  'froster'),
    ('froster', 'b2n'):    Recipe(8,  16,   3,  32, 12, 2, 3.33e-6, 3.33e-6, 0.01,  'froster'),
    ('froster', 'zs'):     Recipe(8,  16,   3,  64, 22, 2, 3.33e-6, 3.33e-6, 0.01,  'froster'),
    ('open_vclip', 'b2n'): Recipe(8,  16,   3,  32, 12, 2, 3.33e-6, 3.33e-6, 0.01,  'open_vclip'),
    ('open_vclip', 'zs'):  Recipe(8,  16,   3,  64, 22, 2, 3.33e-6, 3.33e-6, 0.01,  'open_vclip'),
    ('st_adapter', 'b2n'): Recipe(8,  16,   3,  32, 12, 2, 3.33e-6, 1e-4,    0.01,  'froster'),
    ('aim', 'b2n'):        Recipe(8,  16,   3,  32, 12, 2, 3.33e-6, 1e-4,    0.01,  'froster'),
}
# The backbone, whether it and the text encoder are frozen, the neck and the distiller.
MODELS = {
    'clip':       ('CLIP',      True,  True,  None,               None),
    'vifi_clip':  ('CLIP',      False, False, None,               None),
    'simva':      ('CLIP',      False, False, 'SimilarityVolume', None),
    'simva_mlkd': ('CLIP',      False, False, 'SimilarityVolume', 'MultiLayer'),
    'open_vclip': ('OpenVCLIP', False, True,  None,               None),
    'froster':    ('OpenVCLIP', False, False, None,               'Residual'),
    'mlkd_clip':  ('OpenVCLIP', False, False, None,               'MultiLayer'),
    'st_adapter': ('STAdapter', True,  True,  None,               None),
    'aim':        ('AIM',       True,  True,  None,               None),
}
# fmt: on
OTHER_BATCHES = {'mlkd_clip/ssv2_b2n': 16} | {
    f'{method}/ucf101_b2n': 64 for method in ('froster', 'open_vclip', 'st_adapter', 'aim')
}

ADAPTER_STUDENT = {
    'model.text_encoder.frozen': True,
    'model.distiller.teacher_fusion.type': 'mmovar.LayerSum',
    'optim_wrapper.paramwise_cfg.new_lr': 1e-4,
}
MLKD_ABLATIONS = {
    'table4_direct': {'model.distiller.fusion': None, 'model.distiller.fusion.type': ...},
    'table4_summed': {'model.distiller.fusion.type': 'mmovar.LayerSum'},
    'table5_no_convolution': {'model.distiller.fusion.temporal': None},
    'table5_parallel': {'model.distiller.fusion.temporal': 'parallel'},
    'table6_aim': ADAPTER_STUDENT
    | {'model.backbone.type': 'mmovar.AIMBackbone', 'model.backbone.num_frames': 8},
    'table6_st_adapter': ADAPTER_STUDENT
    | {'model.backbone.type': 'mmovar.STAdapterBackbone', 'model.backbone.hidden': 384},
}
SIMVA_NECKS = {
    'table5_a_features': {
        'type': 'mmovar.FeatureAggregationNeck',
        **dict.fromkeys(['depth', 'sampler.type', 'sampler.budget'], ...),
    },
    'table5_b_volume_only': {'depth': 0},
    'table5_c_spatial': {'temporal': None, 'motion': False},
    'table5_d_temporal': {'spatial': False, 'motion': False},
    'table5_e_no_motion': {'motion': False},
    'table5_f_transformer': {'temporal': 'transformer'},
    'table6_channels32': {'channels': 32},
    'table6_channels128': {'channels': 128},
    'table7_classes50': {'sampler.budget': 50},
    'table7_classes200': {'sampler.budget': 200},
    'table10_videomamba': {'spatial': False, 'temporal': 'videomamba'},
}
PIPELINES = (
    'train_dataloader.dataset.pipeline',
    'test_dataloader.dataset.pipeline',
    'test_pipeline',
)
# Each variant's base, and all that differs from it. An ellipsis is a key that is gone.
VARIANTS = {
    'simva/k400_zs_wse': ('simva/k400_zs', {'test_weights.beta': 0.8}),
    'simva/ablations/table8_frames32': (
        'simva/k400_zs',
        {f'{p}.0.num_frames': 32 for p in PIPELINES},
    ),
    **{
        f'simva/ablations/{name}': ('simva/k400_zs', {f'model.neck.{k}': neck[k] for k in neck})
        for name, neck in SIMVA_NECKS.items()
    },
    **{
        f'mlkd_clip/ablations/{name}_{dataset}': (f'mlkd_clip/{dataset}_b2n', changes)
        for name, changes in MLKD_ABLATIONS.items()
        for dataset in ('hmdb51', 'ucf101', 'ssv2')
    },
}

NAMES = sorted(str(p.relative_to(CONFIG_ROOT).with_suffix('')) for p in CONFIG_ROOT.rglob('*.py'))
MAIN = [
    name
    for name in NAMES
    if name not in VARIANTS and not any(w in name for w in ('_base_', 'demo', 'custom', 'interop'))
]
TRAINED = [name for name in MAIN if not name.startswith('clip/')]
resolved = cache(load_config)


def parts(name):
    """Return a config's method, data set and setting."""
    method, stem = name.split('/')
    dataset, _, setting = stem.rpartition('_')
    return method, dataset, setting


def recipe_of(name):
    method, _, setting = parts(name)
    recipe = RECIPES[method, setting]
    return recipe._replace(batch=OTHER_BATCHES.get(name, recipe.batch))


def steps(loader):
    """Return a pipeline's steps by name and in order, without the packing."""
    *pipeline, shaping, packing = loader.dataset.pipeline
    assert (shaping.input_format, packing.type) == ('NCTHW', 'PackActionInputs')
    return [
        (step.type.removeprefix('mmovar.'), {k: step[k] for k in step if k != 'type'})
        for step in pipeline
    ]


def flat(value, prefix=''):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(item, f'{prefix}{key}.').items()}
    return {prefix[:-1]: value}


def test_every_recipe_has_a_config_for_each_of_its_data_sets():
    datasets = dict(zs=['k400'], fs=['hmdb51', 'ucf101', 'ssv2'])
    expected = {
        f'{method}/{dataset}_{setting}'
        for method, setting in RECIPES
        for dataset in datasets.get(setting, ['hmdb51', 'ucf101', 'ssv2', 'k400'])
    }
    assert set(TRAINED) == expected - {'simva_mlkd/k400_b2n'}


@pytest.mark.parametrize('name', TRAINED)
def test_hyper_parameters(name):
    config, recipe = resolved(name), recipe_of(name)
    wrapper, load = config.optim_wrapper, config.test_dataloader.dataset.pipeline[0]
    assert recipe == Recipe(
        load.num_frames,
        load.get('stride'),
        load.get('num_clips', 1),
        config.train_cfg.total_batch,
        config.train_cfg.max_epochs,
        config.param_scheduler.warmup_epochs,
        wrapper.optimizer.lr,
        wrapper.get('paramwise_cfg', {}).get('new_lr', wrapper.optimizer.lr),
        wrapper.optimizer.weight_decay,
        config.train_dataloader.dataset.prompts,
    )
    assert config.test_dataloader.dataset.prompts == recipe.prompts
    assert (wrapper.type, wrapper.optimizer.type) == ('mmovar.MixedPrecisionWrapper', 'AdamW')
    assert wrapper.constructor == 'mmovar.PretrainedOrNewConstructor'
    assert wrapper.optimizer.betas == ((0.9, 0.999) if recipe.stride else (0.9, 0.98))
    assert wrapper.get('clip_grad') == (dict(max_norm=1) if recipe.stride else None)
    schedule = config.param_scheduler
    assert (schedule.type, schedule.floor) == ('mmovar.WarmupCosineLR', 0.01)
    assert 'auto_scale_lr' not in config


@pytest.mark.parametrize('name', TRAINED)
def test_augmentation(name):
    config, recipe = resolved(name), recipe_of(name)
    flip = ('Flip', dict(probability=0 if 'ssv2' in name else 0.5))
    if recipe.stride:
        clip = dict(num_frames=8, stride=16)
        training = [
            ('LoadClip', dict(clip, short_side=(224, 256))),
            ('RandomCrop', dict(size=224)),
            flip,
        ]
        test_clip = dict(clip, num_clips=3, short_side=224)
    else:
        test_clip = dict(num_frames=recipe.frames, short_side=256)
        training = [
            ('LoadClip', test_clip),
            ('MultiScaleCrop', dict(size=224, scales=(1, 0.875, 0.75, 0.66))),
            flip,
            ('ColorJitter', dict(probability=0.8)),
            ('Grayscale', dict(probability=0.2)),
        ]
    assert steps(config.train_dataloader) == training
    assert steps(config.test_dataloader) == [
        ('LoadClip', dict(test_clip, test_mode=True)),
        ('CenterCrop', dict(crop_size=224)),
    ]
    blending = dict(blending=dict(type='mmovar.MixupCutmix', mixup=0.8, cutmix=1.0))
    assert (config.model.get('data_preprocessor'), config.model.head.get('label_smoothing')) == (
        (blending, 0.1) if name.startswith('vifi_clip') else (None, None)
    )


@pytest.mark.parametrize('name', TRAINED)
def test_the_tested_weights_are_never_chosen_on_test_videos(name):
    config, weights = resolved(name), resolved(name).get('test_weights', {})
    assert not any(config.get(key) for key in ('val_dataloader', 'val_cfg', 'val_evaluator'))
    assert not config.default_hooks.checkpoint.get('save_best')
    averages = recipe_of(name).stride and 'ssv2' not in name
    assert weights.get('average_from') == (2 if averages else None)
    assert not averages or config.default_hooks.checkpoint.max_keep_ckpts == -1
    assert weights.get('beta') == (0.5 if name.startswith('open_vclip') else None)


@pytest.mark.parametrize('name', MAIN)
def test_data(name):
    config, (method, dataset, setting) = resolved(name), parts(name)
    protocol, subset = dict(
        zs=('zero_shot', dict(subset='train')),
        fs=('few_shot', dict(subset='few_shot', shots=16)),
        b2n=('base_to_novel', dict(subset='base_train', draw=1)),
    )[setting]
    tested = ('hmdb51', 'ucf101', 'k600') if setting == 'zs' else (dataset,)
    test = config.test_dataloader.dataset
    assert test.benchmarks == {d: dict(protocol=protocol, data_root=f'data/{d}') for d in tested}
    assert config.test_pipeline[:-1] == test.pipeline
    assert config.test_pipeline[-1] == dict(
        type='mmovar.AttachVocabulary', classes=dataset or 'k400', prompts=test.prompts
    )
    if method == 'clip':
        assert not config.get('train_dataloader')
        assert (test.prompts, test.pipeline[0].num_frames) == ('name', 32)
    else:
        expected = dict(subset, benchmark=dataset, data_root=f'data/{dataset}')
        assert {key: config.train_dataloader.dataset[key] for key in expected} == expected


@pytest.mark.parametrize('name', MAIN)
def test_model(name):
    model, (method, _, setting) = resolved(name).model, parts(name)

    def kind(slot):
        return model.get(slot) and model[slot].type.removeprefix('mmovar.').removesuffix(
            slot.title()
        )

    assert model.clip == dict(architecture='ViT-B-16-quickgelu', weights='openai')
    frozen = [model[slot].get('frozen', False) for slot in ('backbone', 'text_encoder')]
    assert (kind('backbone'), *frozen, kind('neck'), kind('distiller')) == MODELS[method]
    assert (model.type == 'mmovar.InterpolatedWeightsRecognizer') == (method == 'open_vclip')
    assert kind('head') == ('Volume' if kind('neck') else 'Cosine')
    if kind('neck'):
        assert (model.neck.channels, model.neck.depth) == (64, 2)
        sampler = dict(type='mmovar.TopClassSampler', budget=100) if setting == 'zs' else None
        assert model.neck.get('sampler') == sampler
    if kind('distiller'):
        assert model.distiller.weight == 2
    if kind('distiller') == 'MultiLayer':
        assert model.distiller.layers == (2, 6, 8, 12)
        assert model.distiller.fusion == dict(type='mmovar.LayerwiseFusion')
        beyond_the_paper = method == 'simva_mlkd' or 'k400' in name
        summed = dict(type='mmovar.LayerSum') if beyond_the_paper else None
        assert model.distiller.get('teacher_fusion') == summed


@pytest.mark.parametrize('name', VARIANTS)
def test_a_variant_differs_from_its_base_as_intended(name):
    base_name, expected = VARIANTS[name]
    base, variant = (flat(resolved(each).to_dict()) for each in (base_name, name))
    changed = {k for k in {*base, *variant} if base.get(k, ...) != variant.get(k, ...)}
    assert {key: variant.get(key, ...) for key in changed - {'work_dir'}} == expected
