import pickle
import signal

import pytest
import torch

from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.encoding.encoder import Encoder
from mmovar.errors import InputError
from mmovar.store.cache import clear, usage
from mmovar.training.testing import run_test
from tests.predicting import predictor_of, stored_features
from tests.runs import assert_same_bits, demo_config, train_demo, weights
from tests.tiny import write_demo_data

pytestmark = pytest.mark.usefixtures('empty_store')
FROZEN = dict(model__backbone__frozen=True, model__text_encoder__frozen=True)


def train_stored(data, folder, views, **options):
    train_demo(data, folder, stored_features=dict(views=views), **FROZEN | options)
    return last_checkpoint(folder)


def test_training_on_the_test_view_equals_training_on_its_pixels(demo_data, tmp_path, encoded):
    # Adam would blow the rounding of stored patches up to whole steps.
    plain = dict(optim_wrapper__optimizer=dict(type='SGD', lr=0.1, _delete_=True))
    pipeline = demo_config(demo_data, tmp_path).test_dataloader.dataset.pipeline
    pixels = FROZEN | plain | dict(train_dataloader__dataset__pipeline=pipeline)
    train_demo(demo_data, tmp_path / 'pixels', **pixels)
    stored = train_stored(demo_data, tmp_path / 'stored', 0, **plain)
    expected = weights(last_checkpoint(tmp_path / 'pixels'))
    torch.testing.assert_close(weights(stored), expected, rtol=0, atol=1e-4)
    encoded.clear()
    list(stored_features(predictor_of(stored), sorted(demo_data.glob('shapes/train/*/*.mp4'))))
    assert not encoded, 'the commands share the test view'


def test_views_are_seeded_stored_once_and_shared_between_runs(demo_data, tmp_path, encoded):
    first = train_stored(demo_data, tmp_path / 'first', 2)
    assert [shelf.entries for shelf in usage()] == [24]
    assert len({frame.numpy().tobytes() for frame in encoded}) > 12 * 4
    encoded.clear()
    train_stored(demo_data, tmp_path / 'seed', 2, randomness__seed=1)
    assert not encoded
    assert_same_bits(first, train_stored(demo_data, tmp_path / 'warm', 2))


def test_sigterm_stops_the_encoding_and_the_next_run_continues(demo_data, tmp_path, monkeypatch):
    whole = train_stored(demo_data, tmp_path / 'whole', 1)
    clear()
    complete = Encoder.complete

    def terminated(*arguments):
        if any(cache.entries for cache in usage()):
            signal.raise_signal(signal.SIGTERM)
            pytest.fail('The encoding went on.')
        complete(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Encoder, 'complete', terminated)
        train_stored(demo_data, tmp_path / 'run', 1)
    assert [shelf.entries for shelf in usage()] == [4]
    continued = train_stored(demo_data, tmp_path / 'run', 1)
    torch.testing.assert_close(weights(continued), weights(whole), rtol=0, atol=1e-3)


def test_the_checkpoint_scores_pixels_as_it_scores_the_store(demo_data, tmp_path, encoded):
    checkpoint = train_stored(demo_data, tmp_path / 'run', 1)
    assert read_checkpoint(checkpoint).description.test_pipeline[0]['type'] == 'mmovar.LoadClip'
    scores = []
    for setting in (dict(views=1), None, dict(views=1)):
        encoded.clear()
        config = demo_config(demo_data, tmp_path / 'test', stored_features=setting, **FROZEN)
        run_test(config, [checkpoint], dump=str(tmp_path / 'dump.pkl'))
        records = pickle.loads((tmp_path / 'dump.pkl').read_bytes())
        assert all('stored_features' not in record for record in records)
        scores.append(torch.stack([record['view_logits'] for record in records]))
    assert not encoded
    torch.testing.assert_close(scores[0], scores[1], rtol=1e-2, atol=1e-2)


def test_an_unreadable_video_is_replaced_as_with_pixels(tmp_path):
    data = write_demo_data(tmp_path / 'data')
    (bad := data / 'shapes/train/jump/0.mp4').write_text('no video')
    options = dict(stored_features=dict(views=1), train_dataloader__num_workers=1)
    runner = train_demo(data, tmp_path / 'run', **options, **FROZEN)
    assert list(runner.train_loop.unreadable.causes) == [str(bad)]


@pytest.mark.parametrize(
    ('method', 'options', 'reason'),
    [
        ('simva', {}, 'training changes the backbone'),
        ('st_adapter', {}, 'training changes the backbone'),
        ('mlkd_clip', FROZEN, 'teacher needs pixels'),
        (
            'simva',
            FROZEN | dict(model__data_preprocessor=dict(blending=dict(type='mmovar.MixupCutmix'))),
            'blending mixes pixels',
        ),
        ('simva', FROZEN | dict(stored_features=dict(views=-1)), 'views'),
    ],
)
def test_what_needs_pixels_is_refused(demo_data, tmp_path, method, options, reason):
    with pytest.raises(InputError, match=reason):
        train_demo(demo_data, tmp_path, method, **dict(stored_features=dict(views=1)) | options)
