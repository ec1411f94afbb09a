"""Hold the configs to the papers' recipes, and to what the last release resolved them to."""

import json
import lzma
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from mmovar.config.loading import load_config
from mmovar.config_files import CONFIG_ROOT
from mmovar.stored import leaves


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
    ('x_clip', 'zs'):      Recipe(32, None, 1, 256, 10, 5, 8e-6,    8e-5,    0.001, 'name'),
    ('x_clip', 'fs'):      Recipe(32, None, 1,  64, 50, 5, 2e-6,    2e-5,    0.001, 'name'),
    ('action_clip', 'zs'): Recipe(32, None, 1, 128, 50, 5, 5e-6,    5e-5,    0.2,   'action_clip'),
    ('tc_clip', 'zs'):     Recipe(16, None, 2, 256, 10, 5, 8e-6,    8e-5,    0.001, 'described'),
    ('bdc_clip', 'zs'):    Recipe(32, None, 1, 256, 10, 0, 4e-6,    4e-4,    0.001, 'bdc_clip'),
    ('ost', 'zs'):         Recipe(32, None, 1, 256, 10, 5, 8e-6,    8e-6,    0.001, 'ost'),
}
# fmt: on
OTHER_BATCHES = {'mlkd_clip/ssv2_b2n': 16} | {
    f'{method}/ucf101_b2n': 64 for method in ('froster', 'open_vclip', 'st_adapter', 'aim')
}

TRAINED = sorted(
    f'{method}/{path.stem}'
    for method, setting in RECIPES
    for path in (CONFIG_ROOT / method).glob(f'*_{setting}.py')
)
SAMPLE = Path(__file__).parent.parent / 'samples/configs_1.json.xz'
RELEASED = json.loads(lzma.decompress(SAMPLE.read_bytes()))
resolved = cache(load_config)


@pytest.mark.parametrize('name', TRAINED)
def test_hyper_parameters(name):
    config, recipe = resolved(name), RECIPES[name.split('/')[0], name.rpartition('_')[2]]
    wrapper, load = config.optim_wrapper, config.test_dataloader.dataset.pipeline[0]
    assert recipe._replace(batch=OTHER_BATCHES.get(name, recipe.batch)) == Recipe(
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
    # No recipe chooses its weights on test videos.
    assert not (config.get('val_dataloader') or config.default_hooks.checkpoint.get('save_best'))


def top_classes(config):
    """SimVA's zero-shot recipes test with as many classes as they sample in training."""
    return config.model.neck.get('sampler', {}).get('budget')


def corrections(name):
    """Return the settings in which the sources proved a released config wrong."""
    method, changes = name.split('/')[0], {}
    if method in ('froster', 'mlkd_clip') and 'table6' not in name:
        changes['model.text_encoder.train_tokens'] = True
    if method == 'open_vclip' and 'demo' not in name:
        places = ['train_dataloader.dataset', 'test_dataloader.dataset', 'test_pipeline.4']
        changes |= {f'{place}.prompts': 'open_vclip' for place in places}
    if RELEASED[name]['model'].get('head') == dict(type='mmovar.VolumeHead'):
        changes['model.backbone.patches'] = 'shares'
        changes['model.head.predict_with'] = 'volume' if 'demo' in name else 'sum'
    if name.startswith(('simva/k400_zs', 'simva/ablations')):
        changes['test_evaluator.top_classes'] = top_classes(resolved(name.removesuffix('.py')))
    return changes


@pytest.mark.parametrize('name', RELEASED)
def test_a_released_config_means_what_it_meant(name):
    def settings(config):
        # Nothing read train_pipeline, which could differ from the loader's.
        unread = ('train_pipeline', 'applied_shortcuts')
        return {key: value for key, value in leaves(config) if not key.startswith(unread)}

    now = json.loads(json.dumps(resolved(name.removesuffix('.py')).to_dict()))
    assert settings(now) == settings(RELEASED[name]) | corrections(name)
