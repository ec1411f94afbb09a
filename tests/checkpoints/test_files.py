import pickle
from pathlib import Path

import open_clip
import pytest
import torch
from mmengine.runner import Runner

from mmovar.checkpoints.description import Encoder
from mmovar.checkpoints.files import read_checkpoint
from mmovar.cli import main
from mmovar.errors import InputError, WeightsError
from mmovar.store.records import read_results
from mmovar.training.testing import run_test
from tests.runs import assert_same_bits, demo_config, train_demo, weights
from tests.tiny import ARCHITECTURE, small_checkpoint, small_model


@pytest.fixture(scope='module')
def trained(demo_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp('trained')
    train_demo(demo_data, folder)
    return folder / 'epoch_1.pth'


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_is_versioned_plain_data_and_needs_no_clip_file(trained, demo_data, tmp_path):
    checkpoint = torch.load(trained, weights_only=True)
    assert checkpoint['mmovar']['format'] == 3
    assert checkpoint['mmovar']['model']['clip']['architecture'] == ARCHITECTURE
    assert not {'cfg', 'config'} & checkpoint['meta'].keys()
    expected = run_test(demo_config(demo_data, tmp_path), [trained])
    gone = demo_config(demo_data, tmp_path, model__clip__weights='gone.pt')
    assert run_test(gone, [trained.parent]) == expected


def test_no_path_executes_what_a_file_holds(trained, demo_data, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')
    marker, file = tmp_path / 'executed', tmp_path / 'stranger.pth'
    torch.save({**torch.load(trained, weights_only=True), 'extra': Touch(marker)}, file)
    for attempt in [
        lambda: run_test(demo_config(demo_data, tmp_path), [file]),
        lambda: train_demo(demo_data, tmp_path, resume=True, load_from=str(file)),
        lambda: train_demo(demo_data, tmp_path, start_from=str(file)),
        lambda: Runner.from_cfg(demo_config(demo_data, tmp_path, load_from=str(file))).test(),
    ]:
        with pytest.raises(WeightsError, match='could run code'):
            attempt()
    assert main(['average', str(file), '--beta', '0.5', '-o', str(tmp_path / 'out.pth')]) == 1
    assert 'could run code' in capsys.readouterr().err
    assert not marker.exists()


def test_resuming_ignores_a_stored_config(trained, demo_data, tmp_path):
    checkpoint, marker = torch.load(trained), tmp_path / 'executed'
    checkpoint['meta']['config'] = f'open({str(marker)!r}, "w").close()'
    torch.save(checkpoint, tmp_path / 'stranger.pth')
    train_demo(demo_data, tmp_path, resume=True, load_from=str(tmp_path / 'stranger.pth'))
    assert not marker.exists()


def test_a_bad_file_gets_a_message_that_says_which_way(trained, tmp_path):
    checkpoint, file = torch.load(trained), tmp_path / 'file.pth'
    checkpoint['mmovar']['format'] = 4
    for write, message in [
        (lambda: None, 'no checkpoint at'),
        (lambda: file.write_bytes(trained.read_bytes()[:-1000]), 'cut off'),
        (lambda: file.write_bytes(b''), 'cut off'),
        (lambda: file.write_bytes(pickle.dumps({})), 'not a PyTorch checkpoint'),
        (lambda: torch.save(checkpoint['state_dict'], file), "another program's"),
        (lambda: torch.save(checkpoint, file), 'newer checkpoint format 4'),
    ]:
        write()
        with pytest.raises(WeightsError, match=message):
            read_checkpoint(file)


@pytest.mark.parametrize(
    ('method', 'options', 'message'),
    [
        ('vifi_clip', {}, 'are unexpected'),
        ('simva', dict(model__neck__channels=4), 'of another shape'),
        (
            'simva',
            dict(model__clip__architecture=ARCHITECTURE | dict(quick_gelu=False)),
            'CLIP has',
        ),
        (
            'simva',
            dict(model__backbone=dict(type='mmovar.OpenVCLIPBackbone', patches='tokens')),
            'its backbone is',
        ),
    ],
)
def test_another_models_file_is_refused(method, options, message, trained, demo_data, tmp_path):
    with pytest.raises(WeightsError, match=f"another model's.*{message}"):
        config = demo_config(demo_data, tmp_path, method, **options)
        run_test(config, [trained], other_settings=True)
    plain = demo_config(demo_data, tmp_path, method, load_from=str(trained), **options)
    with pytest.raises(WeightsError, match=f"another model's.*{message}"):
        Runner.from_cfg(plain).test()


def test_untrained_or_missing_weights_are_errors_in_training_and_testing(demo_data, tmp_path):
    missing = dict(model__clip__weights='gone.pt')
    with pytest.raises(WeightsError, match=r'model\.clip\.weights'):
        train_demo(demo_data, tmp_path, **missing)
    with pytest.raises(WeightsError, match=r'model\.clip\.weights'):
        run_test(demo_config(demo_data, tmp_path, 'clip', **missing))
    image, text = small_model('clip/demo').clip.towers
    torch.save(text.state_dict() | image.state_dict(prefix='visual.'), tmp_path / 'clip.pt')
    real = dict(model__clip__weights=str(tmp_path / 'clip.pt'))
    assert 'shapes/hm' in run_test(demo_config(demo_data, tmp_path, 'clip', **real))
    with pytest.raises(WeightsError, match='must be trained before'):
        run_test(demo_config(demo_data, tmp_path, **real))


@pytest.mark.parametrize(
    ('source', 'brings_neck'), [('simva', True), ('aim', False), ('mlkd_clip', False)]
)
def test_a_run_can_start_from_any_methods_checkpoint(source, brings_neck, demo_data, tmp_path):
    start = small_checkpoint(
        f'{source}/demo', tmp_path / 'start.pth', model__backbone__frozen=False
    )
    still = dict(optim_wrapper__optimizer__lr=0, optim_wrapper__paramwise_cfg__new_lr=0)
    train_demo(demo_data, tmp_path, start_from=str(start), model__clip__weights='gone.pt', **still)
    before, after = weights(start), weights(tmp_path / 'epoch_1.pth')
    taken = [name for name in after if 'tower' in name or brings_neck]
    assert all(torch.equal(after[name], before[name]) for name in taken)


def test_a_start_brings_its_clip_and_refuses_another_as_teacher(demo_data, tmp_path):
    start = str(small_checkpoint('vifi_clip/demo', tmp_path / 'start.pth'))
    options = dict(
        start_from=start, model__clip__architecture='ViT-B-32', model__clip__weights='openai'
    )
    train_demo(demo_data, tmp_path / 'run', 'froster', **options)
    stored = read_checkpoint(tmp_path / 'run/epoch_1.pth').description.encoder
    assert stored == Encoder(architecture=ARCHITECTURE, weights='random')
    run_test(demo_config(demo_data, tmp_path / 'run', 'froster', **options), [tmp_path / 'run'])

    torch.manual_seed(9)
    torch.save(open_clip.CLIP(**ARCHITECTURE).state_dict(), tmp_path / 'other.pt')
    options['model__clip__weights'] = str(tmp_path / 'other.pt')
    with pytest.raises(WeightsError, match='is another CLIP'):
        train_demo(demo_data, tmp_path / 'second', 'froster', **options)


def test_a_test_names_changed_settings_and_keeps_the_trainings_config(demo_data, tmp_path):
    train_demo(demo_data, tmp_path)
    saved = (tmp_path / 'demo.py').read_text()
    train_demo(demo_data, tmp_path, resume=True)
    run_test(demo_config(demo_data, tmp_path, model__head__predict_with='sum'), [tmp_path])
    assert read_results(tmp_path)['changed_since_training'] == []
    changed = demo_config(demo_data, tmp_path, num_frames=2, model__backbone__grid=2)
    with pytest.raises(InputError, match=r'grid was None and is now 2.*--other-settings'):
        run_test(changed, [tmp_path])
    run_test(changed, [tmp_path], other_settings=True)
    assert read_results(tmp_path)['changed_since_training'] == [
        'model.backbone.grid was None and is now 2',
        'test_pipeline.0.num_frames was 4 and is now 2',
    ]
    kept = set((tmp_path / 'demo.py').read_text().splitlines())
    assert kept ^ set(saved.splitlines()) == {'resume = True'}


def test_a_checkpoint_keeps_the_patches_that_it_was_trained_on(demo_data, tmp_path):
    other = dict(model__backbone__patches='cat_seg')
    for name, options in dict(once=dict(train_cfg__max_epochs=2), twice={}).items():
        train_demo(demo_data, tmp_path / name, param_scheduler=None, **other, **options)
    with pytest.warns(UserWarning, match="patches was 'cat_seg' and is now 'shares'"):
        more = dict(param_scheduler=None, train_cfg__max_epochs=2)
        train_demo(demo_data, tmp_path / 'twice', resume=True, **more)
    assert_same_bits(tmp_path / 'once/epoch_2.pth', tmp_path / 'twice/epoch_2.pth')

    def logits(**options):
        config, dump = demo_config(demo_data, tmp_path / 'test', **options), tmp_path / 'a.pkl'
        run_test(config, [tmp_path / 'once'], str(dump))
        return [record['view_logits'] for record in pickle.loads(dump.read_bytes())]

    with pytest.warns(UserWarning, match='keeps its own'):
        torch.testing.assert_close(logits(), logits(**other), rtol=0, atol=0)

    train_demo(demo_data, tmp_path / 'shares')
    with pytest.raises(WeightsError, match=r"can't be averaged: model.backbone.patches"):
        run_test(demo_config(demo_data, tmp_path), [tmp_path / 'once', tmp_path / 'shares'])
    stock = demo_config(demo_data, tmp_path / 'stock', load_from=str(tmp_path / 'once/epoch_2.pth'))
    with pytest.raises(WeightsError, match=r'other settings: model.backbone.patches'):
        Runner.from_cfg(stock).test()
