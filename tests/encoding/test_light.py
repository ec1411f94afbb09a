"""A light model gives the whole one's answers, without PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy

import mmovar
from mmovar.encoding import loading
from mmovar.encoding.light.keeping import keep_light
from mmovar.encoding.light.model import TOWER, LightModel
from mmovar.encoding.model import Model
from mmovar.store import cache as store
from mmovar.video import write_video
from tests.families import write_open_clip, write_siglip
from tests.predicting import LABELS, blotches, command, predicted, predictor_of
from tests.tiny import ARCHITECTURE, small_checkpoint

WITHOUT_TORCH = """
import sys
from mmovar.cli import main

assert main(sys.argv[1:]) == 0
assert not {'torch', 'mmengine'} & sys.modules.keys()
"""


def alone(*arguments):
    words = [sys.executable, '-c', WITHOUT_TORCH, *map(str, arguments)]
    return list(map(json.loads, subprocess.check_output(words).splitlines()))


def numbers(results):
    return [
        {(kind, it['label']): it['score'] if kind else each['independent'][it['label']]}
        for each in results
        for it in each['predictions']
        for kind in (0, 1)
    ]


@pytest.fixture(scope='module', params=['bars', 'squashed'])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp('model')
    write_siglip(folder) if request.param == 'squashed' else write_open_clip(folder, ARCHITECTURE)
    return folder


@pytest.fixture
def loads(monkeypatch):
    """Has an entry for each pre-trained model that is loaded whole."""
    seen, load = [], loading.pretrained
    monkeypatch.setattr(loading, 'pretrained', lambda *given: seen.append(1) or load(*given))
    return seen


def test_predict_answers_alike_from_the_second_time(model, tmp_path, capsys, loads):
    for seed, frames in enumerate((12, 3, 40)):
        write_video(tmp_path / 'clips' / f'{seed}.mp4', blotches(frames, seed), 10)
    write_video(long := tmp_path / 'long.mp4', blotches(30), 2)
    flags = '--model', model, '--fast', '--frames', 8, '--labels'
    predicted(capsys, long, *flags, 'first')
    whole = mmovar.Predictor(model, fast=True, frames=8, keeps_labels=False)

    def check(actual, videos, labels):
        expected = [it.to_dict() for it in whole.predict_many(videos, labels)]
        assert numbers(actual) == [pytest.approx(it, abs=1e-4) for it in numbers(expected)]

    clips, labels = sorted(tmp_path.glob('clips/*')), [*LABELS, 'Café &amp; crème!']
    check(alone('predict', *clips, '--json', *flags, *labels), clips, labels)
    check(predicted(capsys, *clips, *flags, 'jump'), clips, ['jump'])
    assert len(loads) == 2
    check(predicted(capsys, clips[0], long, *flags, *LABELS), [clips[0], long], LABELS)
    status, _, err = command(capsys, 'predict', tmp_path / 'none.mp4', *flags, 'jump')
    assert (status, len(loads)) == (1, 3) and 'no such file' in err
    os.utime(next(model.glob('*.safetensors')))
    predicted(capsys, clips[0], *flags, 'jump')
    assert len(loads) == 4


def test_search_answers_alike_keeps_no_words_and_mends_damage(
    model, site, tmp_path, empty_store, loads
):
    pytest.importorskip('lancedb')
    archive = mmovar.Archive(index := tmp_path / 'index', model=model)
    archive.update([site[0]])
    expected = [hit.to_dict() for hit in archive.search('a flash')]

    def check(hits):
        assert hits == [dict(it, score=pytest.approx(it['score'], abs=1e-4)) for it in expected]

    check(alone('search', 'a flash', '--index', index, '--json'))
    files = set(empty_store.rglob('*'))
    mmovar.Archive(index).search('other words')
    assert (set(empty_store.rglob('*')), len(loads)) == (files, 1)
    (tower,) = empty_store.glob(f'*/*/{TOWER}')
    sound = tower.read_bytes()

    def without(name):
        weights = safetensors.numpy.load(sound)
        rows = weights[name] = weights[name].copy()
        rows[tokens if rows.ndim == 2 else 0] = 0
        return safetensors.numpy.save(weights)

    encode = archive._own_model().recognizer.text_encoder.tokenizer.encode
    tokens = list({*encode('a flash')} - {*encode('a person')})
    for count, damaged in enumerate(
        [sound[:-9], *map(without, ['token_embedding.weight', 'ln_final.weight'])], start=2
    ):
        tower.write_bytes(damaged)
        check([hit.to_dict() for hit in mmovar.Archive(index).search('a flash')])
        assert (tower.read_bytes(), len(loads)) == (sound, count)


@pytest.mark.parametrize(
    ('changes', 'is_kept'),
    [
        (dict(quick_gelu=False), True),
        (dict(text_cfg=dict(ARCHITECTURE['text_cfg'], ls_init_value=0.5)), False),
    ],
)
def test_only_a_tower_that_numpy_follows_is_kept(changes, is_kept, tmp_path, empty_store):
    clip = dict(architecture=ARCHITECTURE | changes, weights='random')
    whole = Model(small_checkpoint('vifi_clip/k400_zs', tmp_path / 'a.pth', model__clip=clip))
    keep_light(whole, 'key')
    light = LightModel.find('key')
    assert bool(light) == any(empty_store.rglob(TOWER)) == is_kept
    if light:
        np.testing.assert_allclose(
            light.directions('ucf101'), whole.directions('ucf101'), atol=1e-3
        )


def test_a_served_model_never_stands_for_the_indexs_own(site, detector, vifi, tmp_path):
    pytest.importorskip('lancedb')
    mmovar.Archive(index := tmp_path / 'index', model=detector[1]).update([site[0]])
    expected, served = mmovar.Archive(index).search('flash'), mmovar.Archive(index)
    served.embed_words_with(Model(vifi))
    served.search('flash')
    assert mmovar.Archive(index).search('flash') == expected


def test_a_small_or_closed_store_keeps_what_it_has(vifi, empty_store, monkeypatch):
    predictor_of(vifi, fast=True).embed(LABELS)
    files = set(empty_store.rglob('*'))
    with monkeypatch.context() as patch:
        patch.setenv(store.LIMIT_VARIABLE, '0.001')
        keep_light(Model(vifi), 'key')
    for name in ('write_bytes', 'unlink'):
        monkeypatch.setattr(Path, name, Mock(side_effect=OSError(30, 'Read-only file system')))
    with pytest.warns(UserWarning, match='Read-only'):
        keep_light(Model(vifi), 'key')
    assert set(empty_store.rglob('*')) == files
