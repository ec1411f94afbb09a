import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional

from mmovar.datasets.transforms import ColorJitter, Grayscale

PICTURE = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)


def distance(picture, reference):
    return np.abs(picture - 255 * reference.permute(1, 2, 0).numpy()).mean()


def as_tensor(picture):
    return torch.from_numpy(picture).permute(2, 0, 1) / 255


@pytest.mark.parametrize('name', ['brightness', 'contrast', 'saturation', 'hue'])
def test_each_change_is_torchvision_s_at_some_amount_in_its_range(name):
    reach = dict(brightness=0, contrast=0, saturation=0, hue=0) | {name: 0.2}
    adjust, neutral = getattr(functional, f'adjust_{name}'), 0 if name == 'hue' else 1
    amounts = np.linspace(-0.2, 0.2, 145)
    references = [adjust(as_tensor(PICTURE), neutral + amount) for amount in amounts]
    found = []
    for seed in range(20):
        [changed] = ColorJitter(1, **reach)(dict(imgs=[PICTURE], seed=seed))['imgs']
        distances = [distance(changed, reference) for reference in references]
        assert min(distances) < 1
        found.append(amounts[np.argmin(distances)])
    assert min(found) < -0.1 and max(found) > 0.1


def test_what_stands_still_keeps_its_colour_from_frame_to_frame():
    darkened = PICTURE.copy()
    darkened[12:] = 0
    first, second = ColorJitter(1)(dict(imgs=[PICTURE, darkened], seed=0))['imgs']
    np.testing.assert_array_equal(first[:12], second[:12])


def test_grey_is_torchvision_s():
    [grey] = Grayscale(1)(dict(imgs=[PICTURE]))['imgs']
    assert grey.shape == PICTURE.shape
    assert distance(grey, functional.rgb_to_grayscale(as_tensor(PICTURE), 3)) < 0.5
