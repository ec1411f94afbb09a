"""Files that earlier releases wrote. They must keep opening, so never write them again."""

import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmovar import Archive, Predictor
from mmovar.apis.testing import evaluate
from mmovar.archive.hits import best_moments
from mmovar.archive.settings import Settings
from mmovar.archive.table import FrameTable
from mmovar.reproduction.jobs import Job
from mmovar.stored import read_results
from tests.runs import demo_config, train_demo

SAMPLES = Path(__file__).parent / 'samples'


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((SAMPLES / f'{name}.xz').read_bytes()))
    return folder / name


@pytest.mark.parametrize('name', ['checkpoint_1.pth', 'checkpoint_1.safetensors'])
def test_a_checkpoint_gives_the_scores_that_it_gave(name, demo_data, tmp_path):
    file = unpacked(name, tmp_path)
    figures = evaluate(demo_config(demo_data, tmp_path), [file])
    released = read_results(SAMPLES / 'results_1')['metrics']
    assert {name: figures[name] for name in released} == pytest.approx(released)
    frames = (np.arange(4 * 16 * 16 * 3) % 251).astype(np.uint8).reshape(4, 16, 16, 3)
    scores = dict(Predictor(file, device='cpu').predict(frames, ['jump', 'wave']).ranking)
    assert scores['jump'] == pytest.approx(0.500824, abs=1e-5)


def test_a_checkpoint_resumes(demo_data, tmp_path):
    file = str(unpacked('checkpoint_1.pth', tmp_path))
    runner = train_demo(demo_data, tmp_path, resume=True, load_from=file, train_cfg__max_epochs=2)
    assert runner.iter == 12


def test_an_index_gives_the_hits_that_it_gave(tmp_path):
    shutil.unpack_archive(SAMPLES / 'index_1.tar.xz', tmp_path)
    archive = Archive(tmp_path)
    assert (archive.model, archive.videos()) == ('siglip', ['/videos/a.mp4'])
    best, *_ = best_moments(FrameTable(tmp_path), np.eye(8)[2], 1, Settings.read(tmp_path).every)
    assert (best.start, best.end, best.score) == (4, 6, 1)


def test_a_finished_job_of_a_table_is_reused():
    job = Job('test', 'simva/demo.py', SAMPLES / 'results_1', (), {'randomness.seed': 0}, ())
    assert job.is_finished()
    assert job.results()['metrics']['shapes/base/scored'] == 3
