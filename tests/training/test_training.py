from copy import deepcopy

import pytest
import torch
from mmengine.runner import Runner

from mmovar.checkpoints.run_folder import LATEST, Start, starting_point
from mmovar.errors import InputError
from mmovar.models.state_dicts import TOKEN_TABLE
from mmovar.training.testing import run_test
from mmovar.training.training import train
from tests.runs import assert_same_bits, demo_config, train_demo, weights


@pytest.mark.parametrize(
    ('resume', 'load_from', 'without_a_run', 'with_a_run'),
    [
        (None, None, (None, False), (None, False)),
        (False, 'a.pth', ('a.pth', False), ('a.pth', False)),
        (True, None, (None, False), ('latest', True)),
        (True, 'a.pth', ('a.pth', True), ('a.pth', True)),
        (LATEST, None, (None, False), ('latest', True)),
        (LATEST, 'a.pth', ('a.pth', False), ('latest', True)),
        ('b.pth', 'a.pth', ('b.pth', True), ('b.pth', True)),
    ],
)
def test_where_a_run_starts(resume, load_from, without_a_run, with_a_run, tmp_path):
    assert starting_point(tmp_path, resume, load_from) == without_a_run
    for name in ('epoch_9.pth', 'epoch_10.pth'):
        (tmp_path / name).touch()
    path, resumes = with_a_run
    expected = Start(str(tmp_path / 'epoch_10.pth') if path == 'latest' else path, resumes)
    assert starting_point(tmp_path, resume, load_from) == expected


def test_training_and_testing_leave_the_config_as_it_was_given(demo_data, tmp_path):
    config = demo_config(demo_data, tmp_path)
    given = deepcopy(config.to_dict())
    train(config)
    train(config, LATEST)
    run_test(config, [tmp_path])
    assert config.to_dict() == given


@pytest.mark.parametrize('method', ['froster', 'mlkd_clip'])
def test_the_token_table_trains_unless_the_run_began_with_it_frozen(method, demo_data, tmp_path):
    old, new, resumed = tmp_path / 'old', tmp_path / 'new', tmp_path / 'resumed'
    options = dict(train_cfg__max_epochs=2)
    train_demo(demo_data, new, method, **options)
    first, second = (weights(new / f'epoch_{n}.pth')[TOKEN_TABLE] for n in (1, 2))
    assert not torch.equal(first, second)

    config = demo_config(demo_data, old, method, **options)
    del config.model.text_encoder['train_tokens']
    train(config)
    options.update(resume=True, load_from=str(old / 'epoch_1.pth'))
    train_demo(demo_data, resumed, method, **options)
    assert_same_bits(resumed / 'epoch_2.pth', old / 'epoch_2.pth')
    with pytest.raises(InputError, match='train_tokens'):
        Runner.from_cfg(demo_config(demo_data, resumed, method, **options)).train()


def test_mixup_needs_two_clips_at_once(demo_data, tmp_path):
    mixup = dict(model__data_preprocessor=dict(blending=dict(type='mmovar.MixupCutmix')))
    with pytest.raises(InputError, match='would have a single clip'):
        train_demo(demo_data, tmp_path, 'vifi_clip', train_dataloader__batch_size=1, **mixup)
