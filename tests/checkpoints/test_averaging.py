import pickle
import resource

import open_clip
import pytest
import torch

from mmovar.cli import main
from mmovar.errors import InputError, WeightsError
from mmovar.store.records import read_results
from mmovar.training.testing import run_test
from tests.runs import demo_config, train_demo, weights
from tests.tiny import ARCHITECTURE, small_checkpoint, small_model


@pytest.fixture(scope='module')
def tuned(tmp_path_factory):
    return small_checkpoint('simva/demo', tmp_path_factory.mktemp('tuned') / 'tuned.pth')


def average(output, *arguments):
    assert main(['average', *map(str, arguments), '-o', str(output)]) == 0
    return weights(output)


@pytest.mark.parametrize(('beta', 'tolerance'), [(0, 0), (1, 0), (0.8, 1e-6)])
def test_beta_mixes_the_encoders_and_leaves_new_modules(beta, tolerance, tuned, tmp_path):
    clip, trained = small_model('clip/demo').state_dict(), weights(tuned)
    expected = trained | {name: (1 - beta) * clip[name] + beta * trained[name] for name in clip}
    mixed = average(tmp_path / 'mixed.pth', tuned, '--beta', beta)
    assert any(name.startswith('neck') for name in mixed)
    torch.testing.assert_close(mixed, expected, rtol=0, atol=tolerance)


def test_a_runs_folder_is_tested_as_its_recipe_says(demo_data, tmp_path):
    options = dict(train_cfg__max_epochs=3, default_hooks__checkpoint__max_keep_ckpts=-1)
    train_demo(demo_data, tmp_path, **options)
    epochs = [tmp_path / 'epoch_2.pth', tmp_path / 'epoch_3.pth']
    second, third = map(weights, epochs)
    mean = {name: (second[name] + third[name]) / 2 for name in third}
    torch.testing.assert_close(average(tmp_path / 'mean.pth', *epochs), mean)
    average(tmp_path / 'final.pth', *epochs, '--beta', 0.5)

    def scores(checkpoint, **test_weights):
        config = demo_config(demo_data, tmp_path, test_weights=test_weights, **options)
        run_test(config, [checkpoint], dump=str(tmp_path / 'dump.pkl'))
        records = pickle.loads((tmp_path / 'dump.pkl').read_bytes())
        return torch.stack([record['pred_score'] for record in records])

    by_recipe = scores(tmp_path, average_from=2, beta=0.5)
    assert read_results(tmp_path)['checkpoints'] == list(map(str, epochs))
    assert read_results(tmp_path)['beta'] == 0.5
    assert torch.equal(by_recipe, scores(tmp_path / 'final.pth'))
    assert torch.equal(by_recipe, scores(tmp_path / 'final.pth', beta=0.5))
    assert not torch.equal(by_recipe, scores(tmp_path))
    with pytest.raises(InputError, match='already mixed'):
        scores(tmp_path / 'final.pth', beta=0.8)
    (tmp_path / 'last_checkpoint').write_text('epoch_2.pth')
    with pytest.raises(WeightsError, match='finished 2 of 3'):
        scores(tmp_path)


def test_mistakes_are_refused_and_lose_nothing(tuned, tmp_path, capsys):
    other = small_checkpoint('vifi_clip/demo', tmp_path / 'other.pth')
    torch.manual_seed(9)
    torch.save(open_clip.CLIP(**ARCHITECTURE).state_dict(), tmp_path / 'clip.pt')
    out = ['-o', tmp_path / 'out.pth']
    for arguments, message in [
        ([tuned, other, *out], 'different models'),
        ([tuned, '--beta', 1.5, *out], 'from 0 to 1'),
        ([tuned, '--beta', 0.5, '--model', tmp_path / 'clip.pt', *out], 'is another CLIP'),
        ([tuned, '-o', other], 'exists'),
    ]:
        assert main(['average', *map(str, arguments)]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / 'out.pth').exists()


@pytest.mark.parametrize('name', ['out.pth', 'out.safetensors'])
def test_a_full_disk_is_one_line_and_leaves_no_file(name, tuned, tmp_path, capsys):
    # Past this limit, the system fails a write as it does on a full disk.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (tuned.stat().st_size // 2, limits[1]))
    try:
        status = main(['average', str(tuned), '-o', str(tmp_path / name)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = capsys.readouterr().err.splitlines()
    assert status == 1 and f"{name} can't be written" in line
    assert not list(tmp_path.iterdir())
