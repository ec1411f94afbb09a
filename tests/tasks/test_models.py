"""Naming a model, choosing its frames, and scoring a label alone."""

import csv
import io
import json
from itertools import product

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import save_file

import mmovar
from mmovar import Predictor
from mmovar.encoding.model import NEUTRAL_LABELS
from mmovar.errors import InputError, WeightsError
from tests.predicting import LABELS, blotches, command, frames_encoded, predicted, predictor_of
from tests.tiny import ARCHITECTURE, FRAMES, SIZE, small_checkpoint


def model_folder(path, preprocessing=None, **settings):
    torch.manual_seed(1)
    model = open_clip.CLIP(**ARCHITECTURE, **settings).eval()
    save_file(model.state_dict(), path / 'open_clip_model.safetensors')
    config = dict(model_cfg=ARCHITECTURE | settings, preprocess_cfg=preprocessing or {})
    (path / 'open_clip_config.json').write_text(json.dumps(config))
    return model


def test_every_way_to_name_a_model_gives_the_same(simva, clip, tmp_path, capsys):
    model_folder(tmp_path)
    for model, flags in ((tmp_path, ['--model', '--clip']), (simva, ['--model', '--checkpoint'])):
        expected = mmovar.Predictor(model=model, frames=2).predict(clip, LABELS)
        assert mmovar.Predictor(model, frames=2).predict(clip, LABELS) == expected
        assert mmovar.Predictor(model, frames=3).predict(clip, LABELS) != expected
        for flag in flags:
            (line,) = predicted(capsys, clip, flag, model, '--frames', 2, '--labels', *LABELS)
            assert line['predictions'] == [each._asdict() for each in expected.ranking]
    with pytest.raises(InputError, match='Keep one'):
        mmovar.Predictor(simva, model=simva)
    with pytest.raises((WeightsError, InputError), match=r'runs/missing\.pth'):
        mmovar.Predictor(model='runs/missing.pth')


def test_fewer_frames_span_the_same_time_and_are_exported(mlkd, tmp_path, capsys):
    usual, slim = Predictor(mlkd).preprocessor, tmp_path / 'slim.safetensors'
    assert command(capsys, 'export', '--model', mlkd, '--frames', 2, '-o', slim)[0] == 0
    fewer = Predictor(slim).preprocessor
    assert (fewer.read(blotches(60)).shape[2], usual.num_frames) == (2, FRAMES)
    assert fewer.seconds == usual.seconds > 0


def test_frames_that_cannot_work_are_refused(simva, tmp_path):
    aim = small_checkpoint('aim/k400_b2n', tmp_path / 'aim.pth')
    assert Predictor(aim, frames=FRAMES).preprocessor.num_frames == FRAMES
    with pytest.raises(WeightsError, match=f'backbone is built for {FRAMES} frames'):
        Predictor(aim, frames=2)
    for frames in (0, 2.5, 10**6):
        with pytest.raises(InputError, match='whole number from 1'):
            Predictor(simva, frames=frames)


def test_no_frame_is_encoded_twice(simva):
    predictor = Predictor(simva, frames=16, device='cpu')
    videos = [predictor.preprocessor.read(blotches(3, seed)) for seed in (0, 1, 0)]
    recognizer = predictor.recognizer
    with torch.no_grad():
        expected = recognizer.extract_feat(
            recognizer.data_preprocessor(dict(inputs=videos, data_samples=None))['inputs']
        )
    counts = frames_encoded(predictor)
    features = predictor.encode(videos)
    assert counts == [6]
    torch.testing.assert_close(features.frames, expected.frames)
    torch.testing.assert_close(features.patches, expected.patches)


def test_a_backbone_that_sees_time_gets_every_frame(tmp_path):
    predictor = predictor_of(small_checkpoint('open_vclip/k400_zs', tmp_path / 'model.pth'))
    views, counts = predictor.preprocessor.read(blotches(1)), frames_encoded(predictor)
    predictor.encode([views])
    assert counts == [len(views) * FRAMES]


@pytest.mark.parametrize('bias', [None, -1.5])
def test_the_independent_score_is_a_contest_with_the_neutral_labels(bias, tmp_path):
    model = model_folder(tmp_path, init_logit_bias=bias)
    frames = np.full((1, SIZE, SIZE, 3), (200, 30, 90), np.uint8)
    mean, std = map(torch.tensor, (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD))
    image = ((torch.from_numpy(frames) / 255 - mean) / std).permute(0, 3, 1, 2)
    prompts = [f'a photo of {label}.' for label in ('run', *NEUTRAL_LABELS)]
    (logits,), _ = model.get_logits(image, open_clip.tokenize(prompts))
    expected = logits.softmax(0)[0]
    found = mmovar.Predictor(model=tmp_path).predict(frames, ['sit', 'run']).independent['run']
    assert found == pytest.approx(expected.item(), abs=2e-3)


@pytest.mark.parametrize(('model', 'shortlist'), [('simva', 0.5), ('mlkd', None)])
def test_the_independent_score_ignores_the_other_labels(model, shortlist, clip, request):
    predictor = mmovar.Predictor(request.getfixturevalue(model), shortlist=shortlist)
    together = predictor.predict(clip, [*LABELS, *'abcdefghij']).independent
    for label in LABELS:
        alone = predictor.predict(clip, [label])
        assert 1 > alone.score == alone.independent[label] > 0
        assert alone.independent == {label: pytest.approx(together[label], abs=1e-6)}


@pytest.mark.parametrize('crop', [False, True])
def test_a_pretrained_model_sees_every_corner_of_a_wide_picture(crop, tmp_path):
    model_folder(tmp_path)
    predictor, scenes = (
        mmovar.Predictor(tmp_path, crop=crop),
        np.zeros((5, 1, 90, 160, 3), np.uint8),
    )
    for scene, (down, across) in zip(scenes, product((0, 70), (0, 140)), strict=False):
        scene[:, down : down + 20, across : across + 20] = 255
    assert len({predictor.predict(scene, ['run']).score for scene in scenes}) == (1 if crop else 5)


def test_a_long_video_is_the_mean_of_its_parts(vifi):
    predictor, pictures = predictor_of(vifi), blotches(2)
    parts = [predictor.predict(picture[None], LABELS) for picture in pictures]
    whole = predictor.predict(pictures.repeat([8, 24], axis=0), LABELS, fps=1)
    for label, score in whole.ranking:
        first, second = (dict(part.ranking)[label] for part in parts)
        assert score == pytest.approx((first + 3 * second) / 4, rel=1e-3)
        highest = max(part.independent[label] for part in parts)
        assert whole.independent[label] == pytest.approx(highest, rel=1e-3)
    seen = predictor.explain(pictures.repeat([8, 24], axis=0), LABELS, fps=1)
    assert seen.ranking[0].score == pytest.approx(whole.score) and not np.ptp(seen.frames, 0).any()


def test_outputs_only_add_the_independent_score(mlkd, clip, capsys):
    flags = [clip, '--model', mlkd, '--labels', 'run']
    (line,) = predicted(capsys, *flags)
    own = line['independent']['run']
    assert line['predictions'] == [dict(label='run', score=own)]
    assert f'{own:.1%}  run' in command(capsys, 'predict', *flags)[1]
    plain, longer = (
        list(csv.reader(io.StringIO(command(capsys, 'predict', 'no.mp4', *flags, *more)[1])))
        for more in (['--csv'], ['--csv', '--independent'])
    )
    assert plain[0] == ['video', 'rank', 'label', 'score', 'error']
    assert [row[:-1] for row in longer] == plain
    assert [row[-1] for row in longer] == ['independent', '', str(own)]
