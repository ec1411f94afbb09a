import json
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import mmovar
from mmovar import Predictor
from mmovar.tasks.adapt import windows
from mmovar.tasks.adapt.self_training import self_train
from mmovar.video import write_video
from tests.predicting import blotches, command
from tests.tiny import small_checkpoint

CLASSES, SIZE = 10, 32
# The tiny model's weights are random. These words happen to divide the three colours evenly.
LABELS = ['red', 'pink', 'gold']


def simulated(labels, seed):
    """Return windows around their classes' looks, and words that know those looks only roughly."""
    draws = torch.randn(3, CLASSES, SIZE, generator=torch.Generator().manual_seed(0))
    looks, common = F.normalize(draws[0], dim=1), F.normalize(draws[1, 0], dim=0)
    anchors = F.normalize(looks + 0.25 * draws[2], dim=1)
    noise = torch.randn(len(labels), SIZE, generator=torch.Generator().manual_seed(seed))
    embeddings = F.normalize(common + looks[labels] + 0.15 * noise, dim=1)
    return embeddings, 12 * embeddings @ anchors.T, anchors


def gain(labels):
    lesson, (embeddings, logits, _) = self_train(*simulated(labels, 1)), simulated(labels, 2)
    after = logits + F.linear(embeddings, lesson.weight, lesson.bias)
    return np.mean(after.argmax(1).numpy() == labels) - np.mean(logits.argmax(1).numpy() == labels)


def test_it_gains_where_all_classes_occur():
    assert gain(np.arange(400) % CLASSES) > 0.1


@pytest.mark.parametrize('first', range(0, CLASSES, 2))
def test_it_loses_nothing_where_few_occur_or_one_prevails(first):
    assert gain(first + np.arange(400) % 2) >= 0
    assert gain(np.where(np.arange(400) < 360, first, np.arange(400) % CLASSES)) >= 0


def test_few_windows_or_equal_ones_teach_nothing():
    embeddings, logits, anchors = simulated(np.arange(40) % CLASSES, 1)
    for rows in (list(range(40)), [0] * 400):
        lesson = self_train(embeddings[rows], logits[rows], anchors)
        assert not lesson.weight.any() and not lesson.bias.any()


def scene(label, seed, frames=4):
    return (blotches(1, seed) // 3 + 170 * np.eye(3, dtype=np.uint8)[label]).repeat(frames, 0)


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    return small_checkpoint('clip/zs', tmp_path_factory.mktemp('model') / 'clip.pth')


@pytest.fixture(scope='module')
def footage(tmp_path_factory):
    root = tmp_path_factory.mktemp('footage')
    for number in range(36):
        write_video(root / f'{number}.mp4', scene(number % 3, number), 10)
    return root


@pytest.fixture(scope='module')
def fitted(model, footage, tmp_path_factory):
    found, path = mmovar.adapt(footage, model, unlabelled=True, labels=LABELS), 'a.safetensors'
    found.save(path := tmp_path_factory.mktemp('fitted') / path)
    return found, path


def test_the_saved_model_divides_the_footage_as_was_printed(
    model, footage, fitted, tmp_path, capsys
):
    flags = ['--unlabelled', '--model', model, '--labels', *LABELS]
    out = command(capsys, 'adapt', footage, *flags, '-o', tmp_path / 'a.pth', '--json')[1]
    assert json.loads(out) == fitted[0].to_dict()
    assert fitted[0].windows == 36 and fitted[0].adapted
    new = [scene(number % 3, 100 + number) for number in range(9)]
    before, after = ([*Predictor(it).predict_many(new, LABELS)] for it in (model, fitted[1]))
    given = [each.label for each in after]
    assert given == given[:3] * 3 and set(given) == set(LABELS)
    assert min(each.score for each in after) > max(each.score for each in before)
    assert [each.after for each in fitted[0].classes] == pytest.approx([1 / 3] * 3)


def test_the_words_still_say_whether_anything_happens(model, fitted):
    before, after = (Predictor(it).predict(blotches(), ['red']) for it in (model, fitted[1]))
    assert after.score == pytest.approx(before.score, abs=1e-4)
    assert Predictor(fitted[1]).threshold_of('red') is None


def test_a_long_video_gives_its_changing_windows(model, tmp_path, monkeypatch):
    scenes = [scene(number % 3, number, 8) for number in range(36)]
    write_video(path := tmp_path / 'long.mp4', np.concatenate([*scenes, scene(0, 99, 400)]), 2)
    predictor = Predictor(model)
    found = mmovar.adapt(path, predictor, unlabelled=True, labels=LABELS)
    assert found.videos == 1 and 36 <= found.windows <= 38 and found.adapted
    monkeypatch.setattr(windows, 'MOST_WINDOWS', 10)
    assert 5 < mmovar.adapt([path] * 2, predictor, unlabelled=True, labels=LABELS).windows <= 10


def test_too_little_footage_leaves_the_model_as_it_was(model, footage, tmp_path, capsys):
    (tmp_path / 'bad.mp4').write_text('no video')
    shutil.copy(footage / '0.mp4', tmp_path)
    flags = ['--unlabelled', '--model', model, '--labels', *LABELS, '-o', tmp_path / 'a.pth']
    status, out, err = command(capsys, 'adapt', tmp_path, *flags)
    assert status == 1 and 'bad.mp4' in err and 'Add footage' in err and 'zero-shot model' in out
    before, after = (
        Predictor(it).predict(blotches(), LABELS) for it in (model, tmp_path / 'a.pth')
    )
    assert dict(after.ranking) == pytest.approx(dict(before.ranking), abs=1e-5)


def test_labelled_videos_name_what_the_footage_shows(model, footage, tmp_path, capsys):
    for number in range(6):
        path = tmp_path / 'data' / LABELS[number % 3] / f'{number}.mp4'
        write_video(path, scene(number % 3, 200 + number), 10)
    flags = ['--labelled', tmp_path / 'data', '--group', r'\d+\.mp4', '-o', tmp_path / 'a.pth']
    status, out, err = command(capsys, 'adapt', footage, '--unlabelled', '--model', model, *flags)
    assert status == 0 and '36 unlabelled windows' in out and 'Mean AUC' in out, err
    new = [scene(number % 3, 100 + number) for number in range(9)]
    assert [each.label for each in Predictor(tmp_path / 'a.pth').predict_many(new)] == LABELS * 3


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--labels', *LABELS], '--labels needs --unlabelled'),
        (['--unlabelled'], 'has no classes of its own'),
        (['--unlabelled', '--labels', 'red'], 'needs three labels'),
        (['--unlabelled', '--labels', 'red', 'blue'], 'needs three labels'),
        (['--unlabelled', '--events', 'a.csv'], '--events is for labelled recordings'),
        (['--unlabelled', '--group', 'a'], '--group is for labelled videos'),
        (['--unlabelled', '--labelled', 'a', '--labels', *LABELS], '--labels is needless'),
    ],
)
def test_what_cannot_work_is_refused(model, footage, tmp_path, capsys, flags, message):
    output = tmp_path / 'a.pth'
    status, _, err = command(capsys, 'adapt', footage, '--model', model, '-o', output, *flags)
    assert status == 1 and message in err and not output.exists()
