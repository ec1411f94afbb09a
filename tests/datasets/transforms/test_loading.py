import numpy as np
import pytest

from mmovar.datasets.transforms import LoadClip
from mmovar.errors import InputError
from mmovar.video import write_video
from tests.video.footage import numbered_frames, numbers_of

FRAMES = numbered_frames(40)


@pytest.fixture(scope='module')
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp('video') / 'clip.mp4'
    write_video(path, FRAMES, 60)
    return str(path)


@pytest.mark.parametrize('stride', [None, 3])
@pytest.mark.parametrize('test_mode', [False, True])
def test_a_file_and_its_frames_give_the_same_clips(video, stride, test_mode):
    load = LoadClip(4, stride, num_clips=2, short_side=96, test_mode=test_mode)
    from_file, from_array = (
        load(dict(filename=video, seed=1)),
        load(dict(frames=FRAMES, fps=60, seed=1)),
    )
    for results in (from_file, from_array):
        assert numbers_of(results['imgs']) == from_file['frame_inds'].tolist()
        assert [picture.shape for picture in results['imgs']] == [(96, 128, 3)] * 8
        assert (results['img_shape'], results['original_shape']) == ((96, 128), (48, 64))
        assert (results['num_clips'], results['clip_len'], results['total_frames']) == (2, 4, 40)


def test_the_stride_scales_with_the_rate(video):
    load = LoadClip(4, stride=3, short_side=None)
    assert np.diff(numbers_of(load(dict(filename=video))['imgs'])).tolist() == [6, 6, 6]
    assert np.diff(numbers_of(load(dict(frames=FRAMES))['imgs'])).tolist() == [3, 3, 3]


def test_the_short_side_is_drawn_from_the_whole_range():
    load = LoadClip(1, short_side=(20, 22))
    assert {load(dict(frames=FRAMES, seed=s))['img_shape'][0] for s in range(30)} == {20, 21, 22}


def test_repeated_frames_can_be_changed_in_place(video):
    for source in (dict(filename=video), dict(frames=FRAMES)):
        first, second, *_ = LoadClip(80, short_side=None, test_mode=True)(source)['imgs']
        np.testing.assert_array_equal(first, second)
        assert not np.shares_memory(first, second)
        assert not np.shares_memory(first, FRAMES)


@pytest.mark.parametrize(
    ('results', 'cause'),
    [
        (dict(), 'neither'),
        (dict(frames=FRAMES / 255), 'float64'),
        (dict(frames=FRAMES[:0]), 'at least one'),
        (dict(frames=FRAMES.transpose(0, 3, 1, 2)), r'\[40, 3, 48, 64\]'),
        (dict(frames=FRAMES, fps=0), 'fps is 0'),
    ],
)
def test_bad_samples_are_named(results, cause):
    with pytest.raises(InputError, match=cause):
        LoadClip()(results)
