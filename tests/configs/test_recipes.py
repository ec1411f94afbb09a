"""Hold the configs to what the last release resolved them to."""

import json
import lzma
from functools import cache
from pathlib import Path

import pytest

from mmovar.config.loading import load_config
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.store.records import leaves

SAMPLE = Path(__file__).parent.parent / 'samples/configs_1.json.xz'
RELEASED = json.loads(lzma.decompress(SAMPLE.read_bytes()))
resolved = cache(load_config)


def test_no_recipe_chooses_its_weights_on_test_videos():
    recipes = [
        path for end in ('zs', 'fs', 'b2n') for path in CONFIG_ROOT.glob(f'[a-z]*/*_{end}.py')
    ]
    assert len(recipes) > 50
    for config in map(resolved, recipes):
        assert not (
            config.get('val_dataloader') or config.default_hooks.checkpoint.get('save_best')
        )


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
    if name == 'simva/custom.py':
        sets = [f'{side}_dataloader.dataset' for side in ('train', 'val', 'test')]
        changes |= {f'{place}.prompts': 'photo_of' for place in (*sets, 'test_pipeline.4')}
        tests = 'test_pipeline', *(f'{place}.pipeline' for place in sets[1:])
        changes |= {f'{place}.1.type': 'mmovar.Letterbox' for place in tests}
        changes[f'{sets[0]}.pipeline.1.letterbox'] = True
    return changes


@pytest.mark.parametrize('name', RELEASED)
def test_a_released_config_means_what_it_meant(name):
    def settings(config):
        # The release didn't read train_pipeline, which could differ from the loader's.
        unread = ('train_pipeline', 'applied_shortcuts', 'synced_pipelines')
        return {key: value for key, value in leaves(config) if not key.startswith(unread)}

    now = json.loads(json.dumps(resolved(name.removesuffix('.py')).to_dict()))
    assert settings(now) == settings(RELEASED[name]) | corrections(name)
