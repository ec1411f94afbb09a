import numpy as np
import pytest
from mmaction.datasets import transforms as stock

from mmovar.datasets.transforms import Flip, MultiScaleCrop, RandomCrop, RandomResizedCrop
from mmovar.errors import InputError

# Each pixel holds its own x and y.
PLACES = np.dstack([*np.meshgrid(np.arange(88), np.arange(64)), np.zeros((64, 88))]).astype('uint8')


def clip(seed=None):
    return dict(imgs=[PLACES.copy()], img_shape=(64, 88), seed=seed)


def test_multi_scale_crops_are_those_of_mmaction2():
    scales = (1, 0.875, 0.75, 0.625)
    ours, theirs = MultiScaleCrop(32, scales), stock.MultiScaleCrop(32, scales)
    np.random.seed(0)
    boxes = {tuple(ours(clip(seed))['crop_bbox']) for seed in range(600)}
    assert boxes == {tuple(theirs(clip())['crop_bbox']) for _ in range(2000)}


@pytest.mark.parametrize('crop', [MultiScaleCrop, RandomResizedCrop])
def test_a_resized_crop_shows_its_box(crop):
    for seed in range(10):
        results = crop(48)(clip(seed))
        [picture] = results['imgs']
        assert picture.shape[:2] == results['img_shape'] == (48, 48)
        shown = [*picture[0, 0, :2], *(picture[-1, -1, :2] + 1)]
        assert shown == pytest.approx(results['crop_bbox'].tolist(), abs=1)


def test_a_random_crop_reaches_every_place():
    crops = [RandomCrop(63)(clip(seed))['imgs'][0] for seed in range(600)]
    assert {crop.shape for crop in crops} == {(63, 63, 3)}
    assert {tuple(crop[0, 0, :2]) for crop in crops} == set(np.ndindex(26, 2))


def test_a_crop_larger_than_the_frame_is_refused():
    with pytest.raises(InputError, match='65 does not fit in frames of 88×64'):
        RandomCrop(65)(clip())


def test_a_flip_swaps_left_and_right():
    np.testing.assert_array_equal(Flip(1)(clip())['imgs'][0], PLACES[:, ::-1])
    np.testing.assert_array_equal(Flip(0)(clip())['imgs'][0], PLACES)
