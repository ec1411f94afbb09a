"""Every command gives the CPU's answers on a GPU: a real one if there is one, or else a fake."""

import json
from contextlib import nullcontext

import pytest
import torch
from torch.utils._pytree import tree_leaves

import mmovar
from mmovar.research.demo.methods import TITLES
from mmovar.research.diagnosis import inference
from mmovar.store import cache as store
from mmovar.tasks.watch import feed
from tests.fake_gpu import fake_gpu
from tests.predicting import LABELS, blotches, command, predictor_of, stored_features
from tests.tiny import small_checkpoint, write_class_folders

IS_REAL = torch.cuda.is_available()
TOLERANCE = 0.03 if IS_REAL else 1e-3
WORDS = '--labels jump run'
COMMANDS = {
    'predict': f'predict CLASSES --model SIMVA {WORDS} --json',
    'predict long': f'predict LONG --model SIMVA {WORDS} --zoom 2x1 --shortlist 0.9 --json',
    'timeline': f'timeline SITE --model VIFI {WORDS} --zoom --threshold 0.99 --json',
    'timeline fitted': 'timeline SITE --model DETECTOR --json',
    'watch': 'watch LONG --model DETECTOR',
    'explain': f'explain LONG --model SIMVA {WORDS} -o OUT.png',
    'explain shares': f'explain LONG --model VIFI {WORDS} -o OUT.png',
    'evaluate': 'evaluate CLASSES --model VIFI --json',
    'evaluate events': 'evaluate SITE --events EVENTS --model VIFI',
    'adapt': 'adapt CLASSES --model VIFI --words dusk=a-b-c-d-e -o OUT.pth',
    'adapt unlabelled': 'adapt SITE --unlabelled --model VIFI --labels a a-b-c a-b-c-d -o OUT.pth',
    'adapt events': 'adapt SITE --events EVENTS --model VIFI --window 2 -o OUT.pth',
}


@pytest.fixture(params=['cuda'] if IS_REAL else ['cuda', 'mps'])
def gpu(request, tmp_path):
    """A context in which the default device is a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        yield nullcontext() if IS_REAL else fake_gpu(request.param, patch, tmp_path)


@pytest.fixture(scope='module')
def places(tmp_path_factory, simva, vifi, site, detector):
    from tests.scenes import flashing

    root = tmp_path_factory.mktemp('places')
    return dict(
        CLASSES=write_class_folders(root / 'classes', ['dawn', 'dusk'], 4),
        LONG=flashing(root / 'long.mp4', [3], 12),
        SITE=site[0],
        EVENTS=site[1],
        SIMVA=simva,
        VIFI=vifi,
        DETECTOR=detector[1],
    )


def printed(capsys, *words):
    status, out, err = command(capsys, *words)
    assert status == 0, err
    return (
        tree_leaves(json.loads('[' + out.replace('}\n{', '},{') + ']')) if '--json' in words else []
    )


def test_the_fake_refuses_what_a_gpu_does(gpu, vifi):
    with gpu:
        there = torch.ones(2, device=mmovar.Predictor(vifi).device)
        assert (there * torch.tensor(2))[torch.tensor([0])].device.type != 'cpu'
        for mistake in (
            there.numpy,
            lambda: there + torch.ones(2),
            lambda: torch.ones(2)[there > 0],
        ):
            with pytest.raises((TypeError, RuntimeError), match='device'):
                mistake()


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize('name', COMMANDS)
def test_a_command_answers_as_on_the_cpu(name, gpu, places, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(feed.Feed, '_ahead', lambda self, time: 1e-6)

    def run(folder, *flags):
        monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / folder))
        line = COMMANDS[name].replace('OUT', f'{tmp_path}/{folder}')
        return printed(capsys, *(places.get(word, word) for word in line.split()), *flags)

    expected = run('cpu', '--device', 'cpu') if '--json' in COMMANDS[name] else []
    with gpu:
        assert run('gpu') == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize('gpu', ['cuda'], indirect=True)
@pytest.mark.parametrize('method', TITLES)
def test_every_method_predicts_as_on_the_cpu(method, gpu, tmp_path):
    checkpoint = small_checkpoint(f'{method}/demo', tmp_path / 'model.pth')
    expected = predictor_of(checkpoint).predict(blotches(), LABELS)
    with gpu:
        actual = mmovar.Predictor(checkpoint).predict(blotches(), LABELS)
    assert dict(actual.ranking) == pytest.approx(dict(expected.ranking), abs=TOLERANCE)


def test_an_index_that_it_makes_is_searched_anywhere(gpu, places, tmp_path, monkeypatch):
    pytest.importorskip('lancedb')
    monkeypatch.setattr(mmovar.errors, 'find_spec', lambda name: None if 'onnx' in name else name)

    def scores(**settings):
        archive = mmovar.Archive(tmp_path / 'index', **settings)
        found = archive.search('flash') + archive.search_like(places['LONG'])
        return [hit.score for hit in found]

    with gpu:
        archive = mmovar.Archive(tmp_path / 'index', model=places['VIFI'], fast=True)
        assert archive.update([places['SITE']]).added == 8
        there = scores()
    assert scores(device='cpu') == pytest.approx(there, abs=TOLERANCE)


def test_it_shares_stored_features_with_the_cpu(gpu, vifi, clip, empty_store, encoded):
    (first,) = stored_features(predictor_of(vifi), [clip])
    encoded.clear()
    with gpu:
        (second,) = stored_features(model := mmovar.Predictor(vifi), [clip])
        assert second.frames.device.type == model.device.type != 'cpu'
        assert torch.equal(second.frames.cpu(), first.frames)
    assert not encoded


@pytest.mark.parametrize('gpu', ['cuda'], indirect=True)
@pytest.mark.parametrize('check', [inference.clips, inference.timelines, inference.shared_store])
def test_the_doctors_checks_pass(check, gpu):
    with gpu:
        found, passed = check(torch.device('cuda:0'))
    assert passed, found
