import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmovar.video.sampling import sample_indices

totals = st.integers(1, 40) | st.integers(1, 2_000_000)
lengths, clips = st.integers(1, 32), st.integers(1, 5)
strides, rates = st.integers(1, 16), st.floats(5, 240)
generators = st.none() | st.integers(0, 99).map(np.random.default_rng)


@given(totals, lengths, st.none() | strides, rates, clips, generators)
def test_clips_lie_in_the_video_and_run_forwards(total, length, stride, fps, num_clips, rng):
    indices = sample_indices(total, length, stride=stride, fps=fps, num_clips=num_clips, rng=rng)
    assert indices.shape == (num_clips, length)
    assert 0 <= indices.min() <= indices.max() < total
    assert (np.diff(indices) >= 0).all()


@given(totals, lengths, clips, generators)
def test_segments_repeat_a_frame_only_when_they_must(total, length, num_clips, rng):
    for clip in sample_indices(total, length, num_clips=num_clips, rng=rng):
        assert len(set(clip)) == min(total, length)


@given(st.integers(1, 999), lengths, clips, generators)
def test_each_segment_gives_one_frame(segment, length, num_clips, rng):
    indices = sample_indices(segment * length, length, num_clips=num_clips, rng=rng)
    assert (indices // segment == np.arange(length)).all()


@given(lengths, strides, rates, clips, generators)
def test_a_stride_spans_the_same_time_at_any_rate(length, stride, fps, num_clips, rng):
    indices = sample_indices(9999, length, stride=stride, fps=fps, num_clips=num_clips, rng=rng)
    seconds = (indices - indices[:, :1]) / fps
    assert np.abs(seconds - np.arange(length) * stride / 30).max() <= 0.501 / fps


def test_testing_is_centred_and_evenly_spread():
    assert sample_indices(40, 4).tolist() == [[5, 15, 25, 35]]
    assert sample_indices(40, 2, num_clips=2).tolist() == [[5, 25], [15, 35]]
    assert sample_indices(21, 3, stride=4).tolist() == [[6, 10, 14]]
    assert sample_indices(21, 2, stride=4, num_clips=3).tolist() == [[0, 4], [8, 12], [16, 20]]
    assert sample_indices(6, 4, stride=4).tolist() == [[0, 4, 5, 5]]


def test_training_reaches_every_frame():
    for stride in (None, 2):
        indices = sample_indices(23, 4, stride=stride, num_clips=300, rng=np.random.default_rng(0))
        assert set(indices.ravel()) == set(range(23))
