"""A file is the same model in every command, whatever its config's ``test_weights``."""

import pytest
import torch

from mmovar.cli import main
from mmovar.encoding.model import Model
from mmovar.errors import WeightsError
from mmovar.training import testing
from tests.runs import assert_same_bits, demo_config, train_demo, weights
from tests.tiny import small_model

OPTIONS = dict(train_cfg__max_epochs=3, default_hooks__checkpoint__max_keep_ckpts=-1)
RECIPE = dict(average_from=2, beta=0.5)


@pytest.fixture(scope='module')
def runs(demo_data, tmp_path_factory):
    plain, mixed = tmp_path_factory.mktemp('plain'), tmp_path_factory.mktemp('mixed')
    train_demo(demo_data, plain, 'open_vclip', **OPTIONS)
    train_demo(demo_data, mixed, 'open_vclip', test_weights=RECIPE, **OPTIONS)
    return plain, mixed


def by_hand(folder, epochs, beta):
    states = [weights(folder / f'epoch_{epoch}.pth') for epoch in epochs]
    return {
        name: (1 - beta) * clip + beta * sum(state[name] for state in states) / len(states)
        for name, clip in small_model('clip/demo').state_dict().items()
    }


@pytest.mark.parametrize(
    ('name', 'beta', 'epochs'),
    [('epoch_3.pth', None, [3]), ('', None, [2, 3]), ('epoch_3.pth', 0.8, [3]), ('', 1, [2, 3])],
)
def test_commands_take_the_same_weights(name, beta, epochs, runs, demo_data, tmp_path, monkeypatch):
    (plain, mixed), runners, build = runs, [], testing.build_runner
    monkeypatch.setattr(
        testing, 'build_runner', lambda *a, **k: runners.append(build(*a, **k)) or runners[0]
    )
    recipe = RECIPE | dict(beta=beta or 0.5)
    config = demo_config(demo_data, tmp_path, 'open_vclip', test_weights=recipe, **OPTIONS)
    testing.run_test(config, [mixed / name])
    file, share = tmp_path / 'model.pth', ['--beta', str(beta)] if beta else []
    assert main(['average', str(mixed / name), *share, '-o', str(file)]) == 0
    predicting = Model(mixed / name if name and not beta else file).recognizer
    for state in (runners[0].model.state_dict(), predicting.state_dict(), weights(file)):
        torch.testing.assert_close(
            dict(state), by_hand(plain, epochs, beta or 0.5), rtol=0, atol=1e-6
        )
    log = next(tmp_path.glob('*/*.log')).read_text()
    assert ('mmovar average' in log) == (not name or beta is not None)


def test_resuming_goes_on_from_the_trained_weights(runs, demo_data, tmp_path):
    start = dict(resume=True, load_from=str(runs[1] / 'epoch_2.pth'))
    train_demo(demo_data, tmp_path, 'open_vclip', test_weights=RECIPE, **start, **OPTIONS)
    assert_same_bits(tmp_path / 'epoch_3.pth', runs[1] / 'epoch_3.pth')


def test_what_cannot_be_mixed_is_refused_before_training(demo_data, tmp_path, monkeypatch):
    monkeypatch.setattr('mmovar.checkpoints.averaging.tower_weights', lambda *towers: {})
    monkeypatch.setattr('mmovar.training.engine.train_loop.TrainLoop.run_iter', None)
    with pytest.raises(WeightsError, match='can be mixed with CLIP'):
        train_demo(demo_data, tmp_path, test_weights=RECIPE)
