import json
from fractions import Fraction
from unittest.mock import Mock

import av
import lancedb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar import Archive
from mmovar.encoding.changes import cells_of, hardly_differ
from mmovar.encoding.moments import Moments
from mmovar.store import cache as store
from mmovar.video import write_video
from mmovar.video.reading import timed_frames
from mmovar.video.source import Source
from tests.predicting import LABELS, blotches, command, predictor_of

ROOM = blotches(1, shape=(28, 37))[0] // 4 + 60


def noisy(picture, seed):
    noise = np.random.default_rng(seed).normal(0, 6, picture.shape)
    return (picture + noise).round().clip(0, 255).astype(np.uint8)


def kept(path):
    moments = Moments(Fraction(1, 4), cuts=True, skips_stills=True)
    return [place.moments for place, _ in moments.pictures(Source(path), 224)]


@given(st.integers(0, 200), st.integers(0, 270), st.integers(0, 10**6))
def test_noise_is_still_and_a_small_figures_step_is_not(top, left, seed):
    before, after = ROOM.copy(), ROOM.copy()
    before[top : top + 12, left : left + 6] += 60
    after[top : top + 12, left + 6 : left + 12] += 60
    cells = cells_of(noisy(before, seed))
    assert hardly_differ(cells, cells_of(noisy(before, seed + 1)))
    assert not hardly_differ(cells, cells_of(noisy(after, seed + 1)))


def test_a_picture_stays_until_it_changes_however_slowly(tmp_path):
    still = [noisy(ROOM, seed) for seed in range(12)]
    write_video(tmp_path / 'still.mp4', [*still, ROOM + 50, ROOM + 50], 4)
    assert kept(tmp_path / 'still.mp4') == [12, 2]
    write_video(tmp_path / 'dawn.mp4', [ROOM + level for level in range(60)], 4)
    dawn = kept(tmp_path / 'dawn.mp4')
    assert sum(dawn) == 60 and 4 < max(dawn) <= 13


def test_a_still_picture_is_renewed_at_a_cut_and_after_two_minutes(tmp_path):
    write_video(tmp_path / 'long.mp4', [ROOM] * 130, 1)
    assert kept(tmp_path / 'long.mp4') == [480, 40]
    # The flash falls between two moments' frames.
    write_video(tmp_path / 'flash.mp4', [*[ROOM] * 14, ROOM + 100, *[ROOM] * 17], 16)
    assert kept(tmp_path / 'flash.mp4') == [4, 4]


def test_a_fast_index_encodes_a_still_picture_once(vifi, tmp_path):
    write_video(tmp_path / 'still.mp4', [noisy(ROOM // 2, seed) for seed in range(6)], 1)
    for fast, distinct in ((False, 6), (True, 1)):
        Archive(tmp_path / f'{fast}', model=vifi, fast=fast).update([tmp_path / 'still.mp4'])
        rows = lancedb.connect(tmp_path / f'{fast}').open_table('frames').to_arrow()['vector']
        assert (len(rows), len(np.unique(rows.to_pylist(), axis=0))) == (6, distinct)


def test_a_fast_timeline_encodes_and_scores_a_still_picture_once(vifi, tmp_path, monkeypatch):
    write_video(path := tmp_path / 'still.mp4', [noisy(ROOM // 2, seed) for seed in range(20)], 2)
    for fast in (False, True):
        predictor = predictor_of(vifi, fast)
        monkeypatch.setattr(
            predictor, 'against_background', scoring := Mock(wraps=predictor.against_background)
        )
        assert (np.ptp(predictor.timeline(path, LABELS, window=2).best_scores) < 1e-6) == fast
        assert scoring.call_count == (1 if fast else 5)


@pytest.mark.parametrize('model', ['vifi', 'mlkd'])
def test_a_fast_timeline_follows_the_exact_one(model, request, tmp_path, capsys, empty_store):
    write_video(path := tmp_path / 'long.mp4', blotches(3).repeat(40, axis=0), 8)
    arguments = path, '--model', request.getfixturevalue(model), '--labels', *LABELS, '--json'
    exact, fast, stored = (
        json.loads(command(capsys, 'timeline', *arguments, *flag)[1])
        for flag in ([], ['--fast'], ['--fast'])
    )
    assert fast == stored != exact
    assert fast['duration'] == exact['duration']
    for label in LABELS:
        assert fast['scores'][label] == pytest.approx(exact['scores'][label], abs=0.05)
    assert any('along whole videos, int8' in shelf.title for shelf in store.usage())


def with_key_frames(path, frames, apart):
    with av.open(path, 'w') as container:
        options = {'x264-params': f'keyint={apart}:scenecut=0:bframes=2:b-adapt=0', 'crf': '12'}
        stream = container.add_stream('libx264', 10, options, width=64, height=48)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode(None))
    return Source(path)


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'ts'])
@pytest.mark.parametrize('apart', [7, 20, 50])
def test_passing_over_still_stretches_chooses_the_same_moments(
    apart, suffix, tmp_path, monkeypatch
):
    frames = np.full((305, 48, 64, 3), 99, np.uint8)
    for start in (61, 140, 219):  # Two seconds each, after which all is as before.
        for number in range(20):
            frames[start + number, 20:30, 2 * number : 2 * number + 10] = 200
    source = with_key_frames(tmp_path / f'a.{suffix}', frames, apart)
    choice = Moments(Fraction(1, 2), cuts=True, skips_stills=True)
    decoded = sum(1 for _ in timed_frames(source, choice._key_frames_test()))
    assert decoded < 160 if apart <= 20 and suffix != 'ts' else decoded == 305
    skimmed = [place[1:] for place, _ in choice.pictures(source, 48)]
    monkeypatch.setattr(Moments, '_key_frames_test', lambda self: None)
    assert skimmed == [place[1:] for place, _ in choice.pictures(source, 48)] and len(skimmed) == 16
