import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import mmovar
from mmovar.checkpoints.files import read_checkpoint, write_checkpoint
from mmovar.errors import WeightsError
from mmovar.store.migrations import CHECKPOINT_FORMAT
from tests.predicting import LABELS, command, predictor_of


@pytest.mark.parametrize('model', ['simva', 'mlkd'])
def test_onnx_agrees_for_any_number_of_labels_and_clips(model, request, tmp_path, capsys):
    checkpoint = request.getfixturevalue(model)
    graph, embeddings = tmp_path / 'model.onnx', tmp_path / 'labels.npy'
    flags = ['--checkpoint', checkpoint, '--labels', 'hmdb51', '-o', graph, embeddings]
    status, out, err = command(capsys, 'export', *flags)
    assert (status, out, err.count('\n')) == (0, '', 3), err
    settings = json.loads((tmp_path / 'model.json').read_text())
    assert settings['format'] == 1
    assert b'.py' not in graph.read_bytes()
    assert graph.stat().st_size < checkpoint.stat().st_size / 2

    session, predictor = onnxruntime.InferenceSession(graph), predictor_of(checkpoint)
    shape = [settings[name] for name in ('num_frames', 'height', 'width')]
    cases = [
        (1, 'hmdb51', np.load(embeddings)),
        (3, ['dive'], mmovar.Predictor(checkpoint).embed_labels(['dive'])),
    ]
    for count, labels, embedded in cases:
        clips = np.random.default_rng(0).integers(256, size=(count, *shape, 3), dtype=np.uint8)
        (logits,) = session.run(['logits'], dict(clips=clips, label_embeddings=embedded))
        with torch.inference_mode():
            features = predictor.encode([torch.from_numpy(clips).permute(0, 4, 1, 2, 3)])
            expected = predictor.recognizer.score(features, predictor.embed(labels))
        np.testing.assert_allclose(logits, expected, atol=2e-5, rtol=1e-4)


def test_a_missing_extra_is_named_and_nothing_is_written(mlkd, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, 'onnxscript', None)
    monkeypatch.setitem(sys.modules, 'onnxruntime', None)  # Writing a model doesn't need it.
    outputs = tmp_path / 'a.safetensors', tmp_path / 'a.onnx'
    status, _, err = command(capsys, 'export', '--checkpoint', mlkd, '-o', *outputs)
    assert status == 1
    assert not any(tmp_path.iterdir())
    assert "needs mmovar's onnx extra. Get it with: pip install onnxscript" in err
    assert 'onnxruntime' not in err


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['-o', 'kept.onnx'], 'kept.json exists'),
        (['-o', 'a.pth'], 'must end in'),
        (['-o', 'a.npy'], 'Give --labels together'),
        (['-o', 'a.safetensors', '--labels', *LABELS], 'Give --labels together'),
        (['-o', 'a.safetensors', 'a.npy', '--labels', 'a', '--descriptions', 'kept.json'], "'a'"),
    ],
)
def test_a_mistake_writes_nothing(arguments, message, mlkd, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'kept.json').write_text('{"b": "c"}')
    status, _, err = command(capsys, 'export', '--checkpoint', mlkd, *arguments)
    assert status == 1
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ['kept.json']


def test_a_slim_checkpoint_drops_the_distiller_and_can_be_averaged(mlkd, tmp_path, capsys):
    slim, mean = tmp_path / 'slim.safetensors', tmp_path / 'mean.safetensors'
    assert command(capsys, 'export', '--checkpoint', mlkd, '-o', slim)[0] == 0
    assert command(capsys, 'average', slim, slim, '-o', mean)[0] == 0
    full = read_checkpoint(mlkd).weights
    needed = {name: weight for name, weight in full.items() if not name.startswith('distiller.')}
    assert len(needed) < len(full)
    torch.testing.assert_close(load_file(mean), needed, atol=0, rtol=0)
    with safe_open(slim, 'pt') as file:
        assert json.loads(file.metadata()['mmovar'])['format'] == CHECKPOINT_FORMAT


def test_unusable_slim_files_get_their_messages(simva, tmp_path):
    path, checkpoint = tmp_path / 'slim.safetensors', read_checkpoint(simva)
    write_checkpoint(checkpoint, path)
    whole = path.read_bytes()
    for length in (0, 5, 9, 500, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(WeightsError, match='cut off'):
            read_checkpoint(path)
    entry = checkpoint.description.to_dict() | dict(format=CHECKPOINT_FORMAT + 1)
    save_file({}, path, dict(mmovar=json.dumps(entry)))
    with pytest.raises(WeightsError, match='Upgrade mmovar'):
        read_checkpoint(path)
    save_file(dict(weight=torch.ones(1)), path)
    with pytest.raises(WeightsError, match=r"another program's file.*go in --clip"):
        mmovar.Predictor(path)
