import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from mmovar.tasks.intervals import accuracy, gain, mean_class_accuracy


def width(estimate):
    return estimate.high - estimate.low


def test_independent_videos_get_the_binomial_interval():
    estimate = accuracy(np.arange(400) < 240)
    assert estimate.value == 0.6
    assert width(estimate) == pytest.approx(2 * 1.96 * (0.6 * 0.4 / 400) ** 0.5, rel=0.1)


def test_copies_of_a_video_add_no_certainty():
    correct = np.arange(100) < 60
    copied, sources = correct.repeat(9), [f'source {n}' for n in np.arange(100).repeat(9)]
    assert width(accuracy(copied, sources)) == pytest.approx(width(accuracy(correct)), rel=0.1)
    assert width(accuracy(copied)) == pytest.approx(width(accuracy(correct)) / 3, rel=0.1)


def test_a_few_right_answers_are_no_certainty():
    assert str(accuracy([True] * 5)) == '100.0 (56.6 to 100.0)'


def test_classes_weigh_alike():
    random = np.random.default_rng(0)
    labels = random.choice([0, 2, 5], 200, p=[0.8, 0.15, 0.05])
    predictions = np.where(random.random(200) < 0.6, labels, 0)
    estimate = mean_class_accuracy(predictions == labels, labels)
    assert estimate.value == pytest.approx(balanced_accuracy_score(labels, predictions))
    assert width(estimate) > width(accuracy(predictions == labels))


def test_a_gain_is_paired():
    before, after = np.arange(200) < 100, np.arange(200) < 110
    assert accuracy(after).low < accuracy(before).value
    estimate = gain(before, after)
    assert 0 < estimate.low < estimate.value == 0.05


@pytest.mark.parametrize('groups', [2, 3, 10])
def test_a_few_groups_are_no_certainty(groups):
    sources, right = np.arange(groups).repeat(50), np.ones(50 * groups, bool)
    assert accuracy(right, sources).low == pytest.approx(groups / (groups + 1.96**2), abs=1e-3)
    assert gain(~right, right, sources).low < (0 if groups < 4 else 1)
