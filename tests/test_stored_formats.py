"""Files that earlier releases wrote. They must keep opening, so never write them again."""

import lzma
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmovar import Archive, Predictor
from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.recipe import combined
from mmovar.research.reproduction.jobs import Job
from mmovar.store.index_settings import Settings
from mmovar.store.index_table import FrameTable
from mmovar.store.records import read_results
from mmovar.tasks.search.hits import Query, best_moments
from mmovar.training.testing import run_test
from tests.runs import demo_config, train_demo, weights

SAMPLES = Path(__file__).parent / 'samples'
FRAMES = (np.arange(4 * 16 * 16 * 3) % 251).astype(np.uint8).reshape(4, 16, 16, 3)
# One has dense_patches, and no predict_with. These are the scores that their release gave.
SIMVA_1 = dict(
    simva=(0.504949, [-2.245, -2.229, -2.239, -2.211, -2.228]),
    simva_residual=(0.418347, [-0.229, -1.329, -0.116, 0.518, 0.117]),
)


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((SAMPLES / f'{name}.xz').read_bytes()))
    return folder / name


@pytest.mark.parametrize('name', ['checkpoint_1.pth', 'checkpoint_1.safetensors'])
def test_a_checkpoint_gives_the_scores_that_it_gave(name, demo_data, tmp_path):
    file = unpacked(name, tmp_path)
    figures = run_test(demo_config(demo_data, tmp_path), [file])
    released = read_results(SAMPLES / 'results_1')['metrics']
    assert {name: figures[name] for name in released} == pytest.approx(released)
    scores = dict(Predictor(file, device='cpu').predict(FRAMES, ['jump', 'wave']).ranking)
    assert scores['jump'] == pytest.approx(0.500824, abs=1e-5)


def test_a_checkpoint_resumes(demo_data, tmp_path):
    file = str(unpacked('checkpoint_1.pth', tmp_path))
    runner = train_demo(demo_data, tmp_path, resume=True, load_from=file, train_cfg__max_epochs=2)
    assert runner.iter == 12


def test_open_vclips_run_of_format_2_is_as_trained_and_of_format_3_mixed(tmp_path):
    """The same run, with ``test_weights.beta=0.5``, by two releases."""
    plain, mixed = (unpacked(f'checkpoint_{number}.pth', tmp_path) for number in (2, 3))
    for file, score in [(plain, 0.410012), (mixed, 0.417799)]:
        scores = dict(Predictor(file, device='cpu').predict(FRAMES, ['jump', 'wave']).ranking)
        assert scores['jump'] == pytest.approx(score, abs=1e-5)
    trained = combined([read_checkpoint(mixed)], beta=1).weights
    torch.testing.assert_close(trained, weights(plain), rtol=0, atol=1e-6)


def test_an_index_gives_the_hits_that_it_gave(tmp_path):
    shutil.unpack_archive(SAMPLES / 'index_1.tar.xz', tmp_path)
    archive = Archive(tmp_path)
    assert (archive.model, archive.videos()) == ('siglip', ['/videos/a.mp4'])
    query, every = Query(100 * np.eye(8)[2]), Settings.read(tmp_path).every
    ((best, _),) = best_moments(FrameTable(tmp_path), query, 1, every)
    assert (best.start, best.end, best.score) == (4, 6, 100)


def test_a_detector_its_index_and_its_marks_of_format_2_give_what_they_gave(tmp_path):
    shutil.unpack_archive(SAMPLES / 'archive_2.tar.xz', tmp_path)
    frames = np.full((24, 24, 32, 3), (120, 90, 60), np.uint8)
    frames[12:16, 8:16, 8:24] = 60, 90, 255
    timeline = Predictor(detector := tmp_path / 'detector_2.pth').timeline(frames, fps=4)
    (event,) = timeline.segments
    assert (timeline.threshold, event.start, event.end, event.score) == pytest.approx(
        (0.987872, 3, 4, 0.99452), abs=1e-3
    )
    archive = Archive(tmp_path / 'index', model=detector)
    (hit,) = archive.search('flash', top_k=1, marks=False)
    assert (hit.start, hit.end, hit.score) == pytest.approx((2, 3, 0.99993), abs=1e-4)
    (mark,) = archive.marks.of('flash')
    assert (mark.video, mark.span, mark.is_right) == ('/videos/site/0.mp4', (2, 3), True)
    assert mark.vector[:2] == pytest.approx([0.5418119, -0.5077975])


def test_a_finished_job_of_a_table_is_reused():
    job = Job('test', 'simva/demo.py', SAMPLES / 'results_1', (), {'randomness.seed': 0}, ())
    assert job.is_finished()
    assert job.results()['metrics']['shapes/base/scored'] == 3


@pytest.mark.parametrize('name', SIMVA_1)
def test_a_simva_of_format_1_keeps_its_patches_gains_and_reading(name, demo_data, tmp_path):
    file, dump = unpacked(f'{name}_1.safetensors', tmp_path), tmp_path / 'scores.pkl'
    scores = dict(Predictor(file, device='cpu').predict(FRAMES, ['jump', 'wave']).ranking)
    assert scores['jump'] == pytest.approx(SIMVA_1[name][0], abs=1e-5)
    with pytest.warns(UserWarning, match='keeps its own'):
        run_test(demo_config(demo_data, tmp_path, name), [file], str(dump))
    first = pickle.loads(dump.read_bytes())[0]['view_logits'][0]
    assert first.tolist() == pytest.approx(SIMVA_1[name][1], abs=0.005)
