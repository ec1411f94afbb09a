import pytest

from mmovar import config_path
from mmovar.config.loading import load_config
from mmovar.errors import InputError


def edited(folder, name, *lines):
    text = '\n'.join([f'_base_ = {config_path(f"{name}.py")!r}', *lines])
    (folder / 'mine.py').write_text(text)
    return load_config(folder / 'mine.py')


@pytest.mark.parametrize('name', ['simva/custom', 'simva/demo', 'mlkd_clip/hmdb51_b2n'])
@pytest.mark.parametrize(
    'line',
    [
        '_base_.train_pipeline[0].short_side = 99',
        '_base_.train_dataloader.dataset.pipeline[0].short_side = 99',
        'train_pipeline = [dict(_base_.train_pipeline[0], short_side=99), '
        '*_base_.train_pipeline[1:]]',
    ],
)
def test_an_edit_reaches_the_loader(name, line, tmp_path):
    assert edited(tmp_path, name, line).train_dataloader.dataset.pipeline[0].short_side == 99


def test_validation_follows_the_test_pipeline(tmp_path):
    config = edited(tmp_path, 'simva/custom', '_base_.test_pipeline[0].num_clips = 3')
    for loader in (config.val_dataloader, config.test_dataloader):
        assert loader.dataset.pipeline[0].num_clips == 3


def test_two_edits_that_disagree_are_refused(tmp_path):
    places = '_base_.train_pipeline', '_base_.train_dataloader.dataset.pipeline'
    lines = [f'{place}[0].short_side = {side}' for side, place in enumerate(places, 99)]
    with pytest.raises(InputError, match='Change only one'):
        edited(tmp_path, 'simva/custom', *lines)
