import json
import os
import shutil
from itertools import combinations, product
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import mmovar
from mmovar import Predictor
from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.run_folder import last_checkpoint
from mmovar.cli import main
from mmovar.errors import InputError
from mmovar.tasks.labelled import read_labelled
from mmovar.training.testing import run_test
from mmovar.video import iter_frames, transcode, write_video
from mmovar.video.sampling import sample_indices
from tests.predicting import blotches, command, predicted, predictor_of
from tests.runs import train_demo, weights
from tests.tiny import small_checkpoint, small_config, write_class_folders

CLASSES = ['dawn', 'dusk']


def write_fades(root, seeds):
    """Each video of dusk is one of dawn played backwards, so only order tells them apart."""
    light = np.linspace(0, 1, 8)[:, None, None, None] * np.array([190, 120, 0])
    for seed in seeds:
        dawn = (blotches(1, seed) // 4 + light).astype(np.uint8)
        for name, frames in zip(CLASSES, (dawn, dawn[::-1].copy()), strict=True):
            (root / name).mkdir(parents=True, exist_ok=True)
            write_video(root / name / f'scene{seed}.mp4', frames, 10)
    return root


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    return small_checkpoint('clip/zs', tmp_path_factory.mktemp('model') / 'clip.pth')


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    return write_fades(tmp_path_factory.mktemp('data'), range(6))


@pytest.fixture(scope='module')
def unseen(tmp_path_factory):
    return write_fades(tmp_path_factory.mktemp('unseen'), range(10, 13))


@pytest.fixture(scope='module')
def adapted(model, data, tmp_path_factory):
    output = tmp_path_factory.mktemp('adapted') / 'adapted.pth'
    assert main(['adapt', str(data), '--model', str(model), '-o', str(output)]) == 0
    return output


def adapt(capsys, data, model, output, *flags):
    status, out, err = command(
        capsys, 'adapt', data, '--model', model, '-o', output, '--json', *flags
    )
    assert status == 0, err
    return json.loads(out)


def top1(capsys, data, model, *flags, labels=CLASSES):
    results = predicted(capsys, data, '--model', model, '--labels', *labels, *flags)
    truth = [labels[CLASSES.index(Path(each['video']).parent.name)] for each in results]
    return np.mean(np.array(truth) == [each['predictions'][0]['label'] for each in results])


def test_it_learns_the_order_of_frames(model, data, unseen, tmp_path, capsys):
    output = tmp_path / 'adapted.safetensors'
    result = adapt(capsys, data, model, output, '--group', r'scene\d+')
    assert (result['format'], result['videos'], result['groups']) == (1, 12, 6)
    assert result['before']['top1']['value'] == top1(capsys, data, model)
    assert result['before']['top1']['value'] < 0.7
    assert result['adapted'] and result['after']['top1']['value'] == 1
    assert top1(capsys, unseen, output) == 1
    (trial,) = mmovar.evaluate(data, model).trials
    keys = 'name', 'videos', 'recall', 'auc'
    expected = [pytest.approx({key: getattr(it, key) for key in keys}) for it in trial.classes]
    assert result['before']['classes'] == expected
    assert result['before']['mean_auc'] < result['after']['mean_auc'] == 1


def test_the_function_returns_what_the_command_prints(model, data, unseen, tmp_path, capsys):
    predictor = Predictor(model)
    before = predictor.predict(unseen / 'dusk/scene10.mp4', CLASSES)
    found = mmovar.adapt(data, predictor, words=dict(dawn='sun up'))
    found.save(tmp_path / 'a.pth')
    assert found.to_dict() == adapt(
        capsys, data, model, tmp_path / 'b.pth', '--words', 'dawn=sun up'
    )
    assert top1(capsys, unseen, tmp_path / 'a.pth') == 1
    assert predictor.predict(unseen / 'dusk/scene10.mp4', CLASSES) == before


def test_new_words_score_as_they_did(model, adapted, unseen, capsys):
    video, words = unseen / 'dusk/scene10.mp4', ['swimming', 'riding a bike', 'noon']
    before, after = (Predictor(each).predict(video, words) for each in (model, adapted))
    assert after.ranking == before.ranking
    (mixed,) = predicted(capsys, video, '--model', adapted, '--labels', *words, *CLASSES)
    ranked = [each['label'] for each in mixed['predictions']]
    assert ranked.index('dusk') < ranked.index('dawn')


def test_a_class_answers_to_its_words_and_to_its_name(model, data, unseen, tmp_path, capsys):
    # The words are crossed, so a name that went unrecognised couldn't be right by luck.
    for words in (['sun up', 'sun down'], ['sun down', 'sun up']):
        output = tmp_path / f'{words[0]}.pth'
        adapt(capsys, data, model, output, '--words', *map('{}={}'.format, CLASSES, words))
        assert top1(capsys, unseen, output) == top1(capsys, unseen, output, labels=words) == 1


def test_a_description_does_not_undo_the_fit(adapted, unseen):
    predictor, video = Predictor(adapted), unseen / 'dusk/scene10.mp4'
    described = predictor.predict(video, CLASSES, descriptions=dict(dawn='early', dusk='late'))
    assert described == predictor.predict(video, CLASSES)


def test_evaluate_and_a_slim_export_use_the_fit(model, adapted, unseen, tmp_path, capsys):
    slim = tmp_path / 'slim.safetensors'
    assert command(capsys, 'export', '--model', adapted, '-o', slim)[0] == 0
    out = command(capsys, 'evaluate', unseen, '--model', model, '--model', slim, '--json')[1]
    before, after = (trial['top1']['value'] for trial in json.loads(out)['trials'])
    assert before < after == 1


def test_a_config_tests_it_in_any_prompt(model, adapted, unseen, tmp_path):
    config = small_config('clip/zs', work_dir=str(tmp_path), log_level='ERROR')
    config.test_dataloader.dataset = dict(
        type='mmovar.OpenVocabDataset',
        data_root=str(unseen),
        prompts='open_vclip',
        pipeline=config.test_dataloader.dataset.pipeline,
        test_mode=True,
    )
    with pytest.raises(InputError, match=r"prompts was 'name'.*--other-settings"):
        run_test(config, [adapted])
    before, after = (run_test(config, [it], other_settings=True) for it in (model, adapted))
    assert before['top1'] < after['top1'] == 100
    earlier = json.loads((tmp_path / 'earlier_tests/1/results.json').read_text())
    assert earlier['metrics']['top1'] == before['top1']


def test_training_starts_from_its_encoders(model, adapted, demo_data, tmp_path):
    train_demo(demo_data, tmp_path / 'run', start_from=str(adapted), model__backbone__frozen=True)
    name = 'backbone.tower.proj'
    assert torch.equal(weights(last_checkpoint(tmp_path / 'run'))[name], weights(model)[name])


def test_the_timeline_and_onnx_use_the_fit(adapted, unseen, tmp_path, capsys):
    flags = ['--model', adapted, '--labels', 'noon', *CLASSES]
    graph, labels = tmp_path / 'model.onnx', tmp_path / 'labels.npy'
    status, _, err = command(capsys, 'export', *flags, '-o', graph, labels)
    assert status == 0, err
    predictor = predictor_of(adapted)
    clips = [predictor.preprocessor.read(unseen / name / 'scene10.mp4') for name in CLASSES]
    inputs = torch.cat(clips).permute(0, 2, 3, 4, 1).numpy()
    session = onnxruntime.InferenceSession(graph)
    (logits,) = session.run(['logits'], dict(clips=inputs, label_embeddings=np.load(labels)))
    with torch.inference_mode():
        expected = predictor.recognizer.score(predictor.encode(clips), predictor.embed(flags[3:]))
    np.testing.assert_allclose(logits, expected, rtol=1e-3, atol=1e-3)
    assert logits[:, 1:].argmax(axis=1).tolist() == [0, 1]
    for name, other in (CLASSES, CLASSES[::-1]):
        video = unseen / name / 'scene10.mp4'
        status, out, err = command(capsys, 'timeline', video, *flags[:2], '--window', 0.8)
        assert status == 0 and name in out and other not in out, err


def test_its_export_holds_its_resizing_and_its_classes_unasked(adapted, unseen, tmp_path, capsys):
    status, _, err = command(capsys, 'export', '--model', adapted, '-o', tmp_path / 'a.onnx')
    assert (status, [file.name for file in tmp_path.iterdir()]) == (0, ['a.onnx']), err
    session, predictor = onnxruntime.InferenceSession(tmp_path / 'a.onnx'), predictor_of(adapted)
    settings = json.loads(session.get_modelmeta().custom_metadata_map['mmovar'])
    assert (settings['labels'], settings['thresholds']) == (list(CLASSES), [0.5, 0.5])
    for number, name in enumerate(CLASSES):
        frames = np.stack([frame for _, frame in iter_frames(unseen / name / 'scene10.mp4')])
        frames = frames[sample_indices(len(frames), predictor.preprocessor.num_frames)[0]]
        assert session.run(None, dict(frames=frames))[1].argmax() == number


def test_adapting_again_starts_from_zero_shot(model, adapted, data, tmp_path, capsys):
    again = adapt(capsys, data, adapted, tmp_path / 'again.pth')
    assert again['before']['top1']['value'] == top1(capsys, data, model)
    torch.testing.assert_close(
        read_checkpoint(tmp_path / 'again.pth').weights, read_checkpoint(adapted).weights
    )


def test_a_better_zero_shot_model_is_kept(model, tmp_path, capsys):
    """Noise, sorted by the model itself between two words that divide it, can't be bettered."""
    predictor, words = Predictor(model), [*map(''.join, product('abcdefghij', repeat=2))]
    videos = sorted(write_class_folders(tmp_path, ['noise'], 30).glob('noise/*'))
    scores = [dict(each.ranking) for each in predictor.predict_many(videos, words)]

    def answers(pair):
        return [max(pair, key=each.get) for each in scores]

    even = min(combinations(words, 2), key=lambda pair: abs(answers(pair).count(pair[0]) - 15))
    for video, answer in zip(videos, answers(even), strict=True):
        os.renames(video, tmp_path / 'data' / answer / video.name)
    for name, word in zip(('first', 'second'), even, strict=True):
        (tmp_path / 'data' / word).rename(tmp_path / 'data' / name)
    meanings = ['--words', f'first={even[0]}', f'second={even[1]}']
    result = adapt(capsys, tmp_path / 'data', model, tmp_path / 'kept.pth', *meanings)
    assert result['after']['top1']['value'] <= result['before']['top1']['value'] == 1
    assert not result['adapted']
    kept = Predictor(tmp_path / 'kept.pth').predict_many(sorted(tmp_path.glob('data/*/*')))
    assert all(each.label == Path(each.video).parent.name for each in kept)


def test_it_needs_no_labels_and_knows_its_classes_in_any_form(adapted, unseen):
    predictor, video = predictor_of(adapted), unseen / 'dusk/scene10.mp4'
    scores = dict(predictor.predict(video).ranking)
    assert list(scores) == ['dusk', 'dawn']
    for form in ('Dawning', 'the dawn'):
        assert dict(predictor.predict(video, [form, 'dusk']).ranking)[form] == scores['dawn']
    assert predictor.predict(video, ['dawn']).score == pytest.approx(scores['dawn'], rel=1e-4)
    with pytest.warns(UserWarning, match="scores 'sunrise' as it did before"):
        predictor.predict(video, ['sunrise', 'dusk'])


def test_it_is_never_evaluated_on_what_it_was_fitted_on(adapted, data, unseen, tmp_path):
    with pytest.raises(InputError, match='was fitted on these videos'):
        mmovar.evaluate(data, adapted)
    mixed = shutil.copytree(unseen, tmp_path / 'mixed')
    shutil.copy(data / 'dawn/scene0.mp4', mixed / 'dawn/renamed.mp4')
    found = mmovar.evaluate(mixed, adapted, group=r'\w+\.mp4')
    assert (found.videos, found.fitted_on) == (6, 1)


def test_copies_do_not_make_random_labels_learnable(model, tmp_path):
    for number in range(40):
        path = tmp_path / CLASSES[number % 2] / f'{number}.mp4'
        write_video(path, blotches(1, number).repeat(4, axis=0), 10)
        if number % 4 < 2:
            shutil.copy(path, path.with_name(f'c{number}.mp4'))
        else:
            transcode(path, path.with_name(f'c{number}.mp4'))
    found = mmovar.adapt(tmp_path, model)
    assert found.groups <= 40 and found.after.top1.value < 0.7


def test_a_class_of_one_recording_is_one_group(tmp_path):
    for number in range(12):
        noise = np.random.default_rng(number).integers(0, 3, (4, 1, 1, 3), np.uint8)
        frames = blotches(1, number % 2).clip(0, 250) + noise
        write_video(tmp_path / CLASSES[number % 2] / f'{number}.mp4', frames, 10)
    assert len(set(read_labelled(tmp_path).groups)) == 2


def test_a_background_contests_the_fitted_classes(adapted, unseen):
    predictor, video = Predictor(adapted), unseen / 'dawn/scene10.mp4'
    alone, contested = (
        sum(map(np.array, predictor.timeline(video, CLASSES, background=words).scores.values()))
        for words in ([], ['a lawn', 'a road', 'the sea'])
    )
    assert alone == pytest.approx(1, abs=1e-3) and contested.max() < 0.99


def test_a_model_that_was_not_fitted_judges_its_words_as_any_others(model, data, tmp_path):
    found = mmovar.adapt(data, model, group='dawn|dusk')
    found.save(tmp_path / 'kept.pth')
    plain, kept = (
        Predictor(each).predict(data / 'dawn/scene0.mp4', CLASSES).independent
        for each in (model, tmp_path / 'kept.pth')
    )
    assert not found.adapted and kept == pytest.approx(plain, abs=1e-4)


def test_a_fit_that_cannot_be_tested_is_not_kept(model, data, tmp_path, capsys):
    flags = ['--model', model, '--group', 'dawn|dusk', '-o', tmp_path / 'kept.pth']
    status, out, err = command(capsys, 'adapt', data, *flags)
    assert status == 0 and 'Wrote the zero-shot model' in out
    assert 'have all their videos in one group' in err


def test_unreadable_videos_and_their_empty_class_are_left_out(model, data, tmp_path, capsys):
    copy = shutil.copytree(data, tmp_path / 'data')
    (copy / 'day').mkdir()
    (copy / 'day/bad.mp4').write_text('no video')
    flags = ['--model', model, '-o', tmp_path / 'a.pth', '--json']
    status, out, err = command(capsys, 'adapt', copy, *flags)
    assert status == 1 and 'bad.mp4' in err
    assert json.loads(out)['classes'] == CLASSES
    assert top1(capsys, data, tmp_path / 'a.pth') == 1


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--group', 'scene'], 'none can be held out'),
        (['--words', 'dawn=Light', 'dusk=light'], 'are the same words'),
        (['-o', 'a.onnx'], 'must end in'),
    ],
)
def test_what_cannot_work_is_refused(model, data, tmp_path, capsys, flags, message):
    status, _, err = command(
        capsys, 'adapt', data, '--model', model, '-o', tmp_path / 'a.pth', *flags
    )
    assert status == 1 and message in err and not any(tmp_path.iterdir())


def test_one_class_or_a_volume_is_refused(model, data, tmp_path, capsys):
    lone = write_class_folders(tmp_path / 'lone', ['jump'])
    simva = small_checkpoint('simva/k400_zs', tmp_path / 'simva.pth', model__neck__depth=1)
    for videos, given, message in [(lone, model, 'two classes'), (data, simva, 'VolumeHead')]:
        status, _, err = command(
            capsys, 'adapt', videos, '--model', given, '-o', tmp_path / 'a.pth'
        )
        assert status == 1 and message in err
