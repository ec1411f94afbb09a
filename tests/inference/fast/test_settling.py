import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmovar import Predictor
from mmovar.features import store
from mmovar.inference.clips import ClipReader
from mmovar.inference.fast import settling
from mmovar.inference.fast.settling import GradualClip, order_of
from mmovar.inference.fast.stored_clips import features_for_texts
from mmovar.inference.stored_features import stored_features
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads.adapted import AdaptedHead
from mmovar.video import VideoError
from tests.predicting import LABELS, blotches, command, frames_encoded, predicted, scorer_of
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
    scale, recognizer = 1000.0, scorer_of(vifi).recognizer
    frames = torch.tensor([[[lead / scale, 0, 1] for lead in leads]])
    clip = GradualClip(recognizer, len(leads), torch.empty(0), VideoFeatures(frames))
    assert clip.features_for(TextFeatures(torch.eye(3)[:2], scale)).frames_seen == needed
    assert clip.features_for(TextFeatures(torch.eye(3)[:1], scale)).frames_seen == len(leads)


def test_only_the_needed_frames_are_encoded_and_the_others_take_the_nearest(vifi):
    scorer = scorer_of(vifi)
    pixels, (_, text) = scorer.clips.read(blotches())[:1], scorer.embed(LABELS)
    exact, seen = scorer.encode([pixels]).frames, frames_encoded(scorer)
    clip = GradualClip(scorer.recognizer, 4, pixels)
    sure = replace(text, logit_scale=1e6)
    torch.testing.assert_close(clip.features_for(sure).frames, exact[:, [1, 1, 1, 1]])
    assert sum(seen) == 1
    torch.testing.assert_close(clip.first(2).frames, exact[:, [1, 1, 1, 3]])
    torch.testing.assert_close(clip.features_for(replace(text, logit_scale=0.0)).frames, exact)
    torch.testing.assert_close(clip.features_for(sure).frames, exact[:, [1, 1, 1, 1]])
    assert sum(seen) == 4


@pytest.mark.parametrize(
    ('method', 'averages'),
    [('vifi_clip', True), ('simva_residual', True), ('simva', False), ('open_vclip', False)],
)
def test_only_models_that_average_frames_stop_early(method, averages, tmp_path):
    checkpoint = small_checkpoint(f'{method}/k400_zs', tmp_path / 'model.pth')
    assert settling.averages_frames(scorer_of(checkpoint).recognizer) == averages


def test_heads_that_use_motion_see_two_frames(vifi, tmp_path):
    residual = small_checkpoint('simva_residual/k400_zs', tmp_path / 'residual.pth')
    plain, adapted = scorer_of(vifi), scorer_of(vifi)
    adapted.recognizer.head = AdaptedHead(8, ['dive'])
    for scorer, fewest in ((plain, 1), (adapted, 2), (scorer_of(residual), 2)):
        clip = GradualClip(scorer.recognizer, 4, scorer.clips.read(blotches()))
        assert clip.features_for(scorer.embed(LABELS)[1], lead=0).frames_seen == fewest


def test_the_settling_scores_serve_for_their_own_text_alone(tmp_path):
    scorer = scorer_of(small_checkpoint('simva_residual/k400_zs', tmp_path / 'residual.pth'))
    (_, text), (_, other), runs = scorer.embed(LABELS), scorer.embed(LABELS[::-1]), []
    scorer.recognizer.neck.register_forward_hook(lambda *_: runs.append(1))
    clip = GradualClip(scorer.recognizer, 4, scorer.clips.read(blotches()))
    settled = clip.features_for(text, lead=0)
    kept = scorer.probabilities(settled, text, 1)
    assert len(runs) == 1
    assert torch.equal(kept, scorer.probabilities(clip.first(2), text, 1))
    torch.testing.assert_close(
        scorer.probabilities(settled, other, 1).float(), kept.flip(1).float()
    )


def test_one_video_serves_many_texts_and_no_frame_is_encoded_twice(vifi):
    scorer = scorer_of(vifi)
    scorer.stops_early, seen = True, frames_encoded(scorer)
    features_for = scorer.for_any_text(scorer.clips.read(blotches())[:1])
    _, text = scorer.embed(LABELS)
    for scale, encoded in ((1e6, 1), (0.0, 4), (1e6, 4)):
        features_for(replace(text, logit_scale=scale))
        assert sum(seen) == encoded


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
    read = ClipReader.read

    def only_arrays(self, video):
        assert isinstance(video, np.ndarray)
        return read(self, video)

    monkeypatch.setattr(ClipReader, 'read', only_arrays)
    assert command(capsys, 'evaluate', data, '--json', *flags)[1] == first


def test_stored_frames_grow_and_stay_apart_from_exact_ones(vifi, clip, tmp_path, empty_store):
    exact, fast = scorer_of(vifi), scorer_of(vifi, fast=True)
    _, text = fast.embed(LABELS)
    for scale in (1e6, 0.0, 1e6):
        scaled = replace(text, logit_scale=scale)
        (features,), missing = features_for_texts(fast, [clip, tmp_path / 'no.mp4'], [scaled])
        assert torch.equal(features.frames, fast.for_any_text(fast.clips.read(clip))(scaled).frames)
        assert isinstance(missing, VideoError)
    (features,) = stored_features(exact, [clip])
    assert torch.equal(features.frames, exact.encode([exact.clips.read(clip)]).frames)
    assert {shelf.title for shelf in store.usage()} == {
        'vifi.pth: the int8 encoder',
        'vifi.pth: prompts',
        'vifi.pth, 4 frames, test view: frames',
        'vifi.pth, 4 frames, test view, as far as answers needed, int8: frames',
    }
