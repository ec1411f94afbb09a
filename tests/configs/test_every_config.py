"""Every config in the repository builds at small size, and trains all of its weights."""

import pytest
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from mmovar import config_path
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.errors import InputError
from mmovar.models.parts import build_part
from tests.tiny import VOCABULARY, perturb, small_model_config

# The interop configs have a test of their own, which runs them whole.
NAMES = sorted(
    str(path.relative_to(CONFIG_ROOT))
    for path in CONFIG_ROOT.rglob('*.py')
    if not {'_base_', 'interop'} & set(path.relative_to(CONFIG_ROOT).parts)
)


def batch_through(pipeline, videos):
    items = [
        Compose(pipeline)(dict(filename=str(v), label=n, seed=n)) for n, v in enumerate(videos)
    ]
    for item in items:
        item['data_samples'].set_metainfo(dict(vocabulary=VOCABULARY))
    return pseudo_collate(items)


@pytest.mark.parametrize('name', NAMES)
def test_a_config_predicts_and_each_trainable_weight_takes_part_in_the_loss(name, demo_data):
    config, videos = small_model_config(name), sorted(demo_data.glob('shapes/base/*/0.mp4'))[:2]
    init_default_scope(config.default_scope)
    torch.manual_seed(0)
    model = perturb(build_part(config.model))
    with torch.no_grad():
        records = model.test_step(batch_through(config.test_dataloader.dataset.pipeline, videos))
    assert [record.pred_score.sum().item() for record in records] == pytest.approx([1, 1])

    trainable = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    assert bool(trainable) == bool(config.get('train_dataloader'))
    if not trainable:
        return
    reached = set()
    for key, weight in trainable.items():
        weight.register_hook(lambda grad, key=key: reached.add(key) if grad.any() else None)
    wrapper = build_optim_wrapper(model, config.optim_wrapper)
    logged = model.train_step(
        batch_through(config.train_dataloader.dataset.pipeline, videos), wrapper
    )
    assert logged['loss'].isfinite()
    assert len(wrapper.optimizer.state) == len(trainable)
    # These add one number to every class's score, so their gradient is zero but for rounding.
    shifts = {key for key in trainable if key.startswith('neck') and key.endswith('head.bias')}
    # The offsets come from the earlier steps' patches, and this step is the first.
    assert reached >= trainable.keys() - shifts - {'neck.offset_weight'}


def test_packaged_configs_are_found_by_name():
    assert config_path('simva/k400_zs.py') == str(CONFIG_ROOT / 'simva/k400_zs.py')
    with pytest.raises(InputError, match='no packaged config'):
        config_path('simva/k700.py')
