import os
import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from mmovar.encoding.runtimes import int8, precisions
from mmovar.encoding.runtimes.session import Session
from mmovar.errors import WeightsError
from mmovar.models.batches import named_features
from mmovar.store import cache as store
from tests.predicting import LABELS, blotches, command, predictor_of, stored_features
from tests.tiny import small_checkpoint


def encoded(predictor, *seeds):
    return named_features(
        predictor.encode([predictor.preprocessor.read(blotches(seed=n)) for n in seeds])
    )


@pytest.mark.parametrize('bias', [True, False])
def test_a_linear_map_is_that_of_the_rounded_numbers(bias):
    torch.manual_seed(0)
    linear, tokens = nn.Linear(24, 5, bias).eval(), torch.randn(2, 3, 24)
    tokens[0, 0] *= 500
    tokens[0, 1], tokens[0, 2] = 0, tokens[0, 2].abs()
    (outputs,) = Session(int8.build(linear, tokens))(tokens.numpy())

    weights = linear.weight.detach().numpy()
    steps = np.abs(weights).max(axis=1, keepdims=True) / 63
    for token, output in zip(tokens.view(6, -1).numpy(), outputs.reshape(6, -1), strict=True):
        step = (max(token.max(), 0) - min(token.min(), 0)) / 255 or 1
        expected = (np.round(weights / steps) * steps) @ (np.round(token / step) * step)
        expected += linear.bias.detach().numpy() if bias else 0
        np.testing.assert_allclose(output, expected, atol=1e-4 * np.abs(token).max() + 1e-6)


@pytest.mark.parametrize('method', ['simva', 'open_vclip', 'x_clip'])
@pytest.mark.filterwarnings('error:.*without int8')
def test_features_are_close_and_independent_of_the_batch(method, tmp_path):
    checkpoint = small_checkpoint(f'{method}/k400_zs', tmp_path / 'model.pth')
    fast = predictor_of(checkpoint, fast=True)
    exact, rounded, alone = (
        encoded(predictor_of(checkpoint), 0, 1),
        encoded(fast, 0, 1),
        encoded(fast, 1),
    )
    assert exact.keys() == rounded.keys()
    assert not torch.equal(rounded['frames'], exact['frames'])
    for name, feature in rounded.items():
        assert torch.cosine_similarity(feature, exact[name], dim=-1).mean() > 0.97
        assert torch.equal(feature[-len(alone[name]) :], alone[name])


def test_the_model_is_built_once_and_again_if_damaged(vifi, empty_store, monkeypatch):
    build, built = int8.build, []
    monkeypatch.setattr(int8, 'build', lambda *given: built.append(1) or build(*given))
    first = encoded(predictor_of(vifi, fast=True), 0)['frames']
    assert torch.equal(encoded(predictor_of(vifi, fast=True), 0)['frames'], first)
    assert len(built) == 1
    assert [shelf.title for shelf in store.usage()] == ['vifi.pth: the int8 encoder']
    (file,) = empty_store.rglob('model')
    file.write_bytes(file.read_bytes()[:-50])
    assert torch.equal(encoded(predictor_of(vifi, fast=True), 0)['frames'], first)
    assert len(built) == 2


@pytest.mark.parametrize(('method', 'cause'), [('tc_clip', 'export'), ('vifi_clip', 'Rounding')])
def test_a_model_that_int8_fails_on_stays_exact_and_is_tried_once(
    method, cause, clip, tmp_path, empty_store, monkeypatch
):
    checkpoint = small_checkpoint(f'{method}/k400_zs', tmp_path / 'model.pth')
    exact = predictor_of(checkpoint)
    monkeypatch.setattr(precisions, '_LEAST_COSINE', 1.0)
    for _ in range(2):
        with pytest.warns(UserWarning, match=f'{cause}.* goes on without int8'):
            (features,) = stored_features(predictor_of(checkpoint, fast=True), [clip])
        torch.testing.assert_close(
            features.frames, exact.encode([exact.preprocessor.read(clip)]).frames
        )
        monkeypatch.setattr(int8, 'build', None)
    titles = [each.title.partition(':')[0] for each in store.usage()]
    assert 'model.pth, 4 frames, test view, float32' in titles


def test_every_weight_is_rounded_when_the_model_is_built(vifi, empty_store):
    encoded(predictor_of(vifi, fast=True), 0)
    (file,) = empty_store.rglob('model')
    graph = onnx.load_from_string(store.Cache(file.parent).read('model')['model'].tobytes()).graph
    constants = {each.name for each in graph.initializer}
    weights = [node.input[1] for node in graph.node if node.op_type == 'MatMulInteger']
    assert weights and set(weights) <= constants


def test_without_a_store_the_model_is_built_in_memory(vifi, monkeypatch):
    stored = encoded(predictor_of(vifi, fast=True), 0)['frames']
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(vifi / 'store'))
    with pytest.warns(UserWarning, match='without storing'):
        assert torch.equal(encoded(predictor_of(vifi, fast=True), 0)['frames'], stored)


def test_the_runtime_is_told_to_report_nothing(vifi, monkeypatch):
    monkeypatch.delenv('ORT_DISABLE_TELEMETRY')
    encoded(predictor_of(vifi, fast=True), 0)
    assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'


def test_the_recognizer_is_built_as_it_is_without_fast(vifi):
    exact, fast = (predictor_of(vifi, on).recognizer for on in (False, True))
    assert (
        repr(fast) == repr(exact)
        and vars(fast.text_encoder).keys() == vars(exact.text_encoder).keys()
    )


def test_a_missing_extra_is_named(vifi, clip, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, 'onnxruntime', None)
    arguments = 'predict', clip, '--model', vifi, '--labels', *LABELS
    status, _, err = command(capsys, *arguments, '--fast')
    assert status == 1 and 'pip install onnxruntime' in err
    assert command(capsys, *arguments)[0] == 0


def test_a_gpu_that_cannot_be_used_is_named_unless_a_device_is_chosen(
    vifi, clip, capsys, monkeypatch
):
    monkeypatch.setattr(
        'mmovar.encoding.runtimes.precisions.gpu_problem', lambda: 'Its driver is old.'
    )
    flags = ['predict', clip, '--model', vifi, '--labels', 'a']
    assert 'Running on the CPU. Its driver is old.' in command(capsys, *flags)[2]
    assert command(capsys, *flags, '--device', 'cpu')[2] == ''


def test_int8_is_refused_only_where_it_is_measurably_slower(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(precisions.time, 'process_time', lambda: clock[0])

    def taking(seconds):
        return lambda probe: clock.append(clock.pop() + seconds)

    precisions._check_sooner(taking(0.1), taking(0.3), None)
    precisions._check_sooner(taking(0.002), taking(0.001), None)
    with pytest.raises(WeightsError, match='slower'):
        precisions._check_sooner(taking(0.4), taking(0.3), None)
