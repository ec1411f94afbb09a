import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmovar import Predictor
from mmovar.encoding.clips import Clip, exit_early, from_fewest
from mmovar.encoding.early_exit import order_of
from mmovar.encoding.preprocessing import Preprocessor
from mmovar.encoding.runtimes.precisions import Runtime
from mmovar.encoding.track import Place
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.store import cache as store
from mmovar.tasks.classify import score_all
from mmovar.video import VideoError
from mmovar.video.source import Source
from tests.predicting import (
    LABELS,
    blotches,
    command,
    frames_encoded,
    predicted,
    predictor_of,
    stored_features,
)
from tests.tiny import VOCABULARY, small_checkpoint, write_class_folders


@given(st.integers(1, 100))
def test_the_order_has_each_frame_once_and_spreads_them(frames):
    order = order_of(frames)
    assert sorted(order) == list(range(frames))
    assert set(order[:2]) == {frames // 4, 3 * frames // 4}


@pytest.mark.parametrize(
    ('leads', 'needed'),
    [
        ([1.8] * 8, 1),
        # After two frames of eight, the lead must pass 1.75 · √(3/7) = 1.15.
        ([1.2] * 8, 2),
        ([1.1] * 8, 3),
        # A tie ends at half of the frames, but not before four.
        ([0.0] * 16, 8),
        ([0.0] * 6, 4),
        ([0.0] * 3, 3),
        ([0.0], 1),
        # The second frame undoes the first one's lead, and the third settles it.
        ([1.4, -1.4, *[-9.0] * 6], 3),
    ],
)
def test_frames_are_added_until_the_lead_is_large_enough(leads, needed, vifi):
    scale, clip = 1000.0, Clip(predictor_of(vifi), pytest.fail, len(leads))
    for turn, (time, lead) in enumerate(zip(order_of(len(leads)), leads, strict=True)):
        # The last channel tells the frames apart, and hardly changes a cosine.
        clip.entry[Place((time,))] = VideoFeatures(
            torch.tensor([[[lead / scale, 0, 1, turn / 1e4]]])
        )
    assert exit_early(clip, TextFeatures(torch.eye(4)[:2], scale), 1)[0] == needed


def test_only_the_needed_frames_are_encoded_and_the_others_take_the_nearest(vifi):
    predictor = predictor_of(vifi)
    clip, text = predictor.clip(Source(blotches())), predictor.embed(LABELS)
    exact, seen = predictor.encode([clip.pixels()]).frames, frames_encoded(predictor)
    for scale, fewest, taken, encoded in [
        (1e6, 1, [1, 1, 1, 1], 1),
        (1e6, 2, [1, 1, 1, 3], 2),
        (0.0, 1, [0, 1, 2, 3], 4),
        (1e6, 1, [1, 1, 1, 1], 4),
    ]:
        count, _ = exit_early(clip, replace(text, logit_scale=scale), fewest)
        torch.testing.assert_close(from_fewest(clip, count).frames, exact[:, taken])
        assert sum(seen) == encoded


@pytest.mark.parametrize(
    ('method', 'fewest'),
    [('vifi_clip', 1), ('simva_residual', 2), ('simva', 4), ('open_vclip', 4), ('a5', 4)],
)
def test_only_models_that_average_frames_exit_early(method, fewest, tmp_path, encoded):
    predictor = predictor_of(small_checkpoint(f'{method}/k400_zs', tmp_path / 'a.pth'), fast=True)
    predictor.runtime = Runtime(predictor.recognizer)
    clip = predictor.clip(Source(blotches(200)))
    predictor.score(clip, replace(predictor.embed(LABELS), logit_scale=1e6))
    assert len(encoded) == fewest * len(clip.pixels())


def test_an_independent_score_is_the_same_however_many_frames_the_other_labels_need(vifi):
    predictor, video = predictor_of(vifi, fast=True), blotches(40)
    lists = [['run'], ['run', 'a b c d'], ['run', 'Run.']]  # The last is a close call.
    own = [predictor.predict(video, labels).independent['run'] for labels in lists]
    assert own == pytest.approx([own[0]] * 3, rel=1e-4)


def test_a_large_vocabulary_gets_a_shortlist(simva, clip):
    labels = [f'action {number}' for number in range(150)]
    scores = [each.score for each in Predictor(simva, fast=True).predict(clip, labels).ranking]
    assert 32 <= sum(score > 1e-8 for score in scores) <= 100
    assert Predictor(simva).predict(clip, labels).ranking[-1].score > 1e-8


def test_evaluate_gives_what_predict_does_and_then_reads_no_video(
    vifi, tmp_path, capsys, monkeypatch
):
    data = write_class_folders(tmp_path / 'data', VOCABULARY.names)
    flags = '--model', vifi, '--fast'
    answers = predicted(capsys, data, '--labels-file', data, *flags)
    assert answers != predicted(capsys, data, '--labels-file', data, '--model', vifi)
    right = [f'/{each["predictions"][0]["label"]}/' in each['video'] for each in answers]
    first = command(capsys, 'evaluate', data, '--json', *flags)[1]
    (trial,) = json.loads(first)['trials']
    assert (trial['model'], trial['top1']['value']) == (f'{vifi} --fast', np.mean(right))
    read = Preprocessor.read

    def only_arrays(self, video):
        assert isinstance(video, np.ndarray)
        return read(self, video)

    monkeypatch.setattr(Preprocessor, 'read', only_arrays)
    assert command(capsys, 'evaluate', data, '--json', *flags)[1] == first


def test_stored_frames_grow_and_stay_apart_from_exact_ones(vifi, clip, tmp_path, empty_store):
    exact, fast = predictor_of(vifi), predictor_of(vifi, fast=True)
    text = fast.embed(LABELS)
    for scale in (1e6, 0.0, 1e6):
        scaled = replace(text, logit_scale=scale)
        sources = [Source(clip), Source(tmp_path / 'no.mp4')]
        (_, (stored,)), (_, missing) = score_all(fast, sources, [scaled], stored=True)
        torch.testing.assert_close(
            stored, fast.score(fast.clip(sources[0]), scaled), rtol=0, atol=0
        )
        assert isinstance(missing, VideoError)
    (features,) = stored_features(exact, [clip])
    assert torch.equal(features.frames, exact.encode([exact.preprocessor.read(clip)]).frames)
    assert {shelf.title for shelf in store.usage()} == {
        'vifi.pth: the int8 encoder',
        'vifi.pth: prompts',
        'vifi.pth, 4 frames, test view: frames',
        'vifi.pth, 4 frames, test view, int8: frames',
    }
