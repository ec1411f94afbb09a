import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import hmean
from sklearn import metrics

from mmovar.datasets.subset import Subset
from mmovar.errors import InputError, WeightsError
from mmovar.store.records import read_results
from mmovar.training.metrics import OpenVocabMetric
from mmovar.training.metrics.confusion import confusion_matrix
from mmovar.training.metrics.result_file import write_results

NAMES = tuple(f'${number}^$ class' for number in range(16))


def subset(name, videos, columns, random):
    # The last class is never true, which MMAction2's mean class accuracy gets wrong.
    labels = random.integers(len(columns) - 1, size=len(videos)).tolist()
    return Subset('set', name, videos, labels, tuple(NAMES[c] for c in columns), tuple(columns))


def evaluated(subsets, logits, unreadable=()):
    metric = OpenVocabMetric()
    metric.dataset_meta = dict(subsets=subsets, videos=[f'{n}.mp4' for n in range(len(logits))])
    records = [
        dict(video_index=n, error='empty')
        if n in unreadable
        else dict(video_index=n, view_logits=torch.tensor(views))
        for n, views in enumerate(logits)
    ]
    metric.process(None, records + records[:3])  # A sampler pads the last batch.
    return metric, metric.evaluate(len(records))


def probabilities(logits, videos, columns):
    return softmax(logits[videos][..., columns], axis=-1).mean(axis=1)


@pytest.mark.filterwarnings('ignore:y_pred contains classes')
@pytest.mark.parametrize('seed', range(5))
def test_splits_agree_with_scikit_learn(seed, tmp_path):
    random = np.random.default_rng(seed)
    logits = 3 * random.normal(size=(90, 3, 16))
    subsets = [
        subset(f'split{n}', range(20 * n, 20 * n + 50), random.permutation(16)[:9].tolist(), random)
        for n in range(3)
    ]
    metric, figures = evaluated(subsets, logits, unreadable={25})
    top1 = []
    for each, result in zip(subsets, metric.subset_results, strict=True):
        videos, labels = np.array(each.videos), np.array(each.labels)
        scores, labels = (
            probabilities(logits, videos[videos != 25], each.columns),
            labels[videos != 25],
        )
        best = scores.argmax(axis=1)
        top1.append(100 * metrics.accuracy_score(labels, best))
        assert {k.split('/')[2]: v for k, v in figures.items() if each.name in k} == pytest.approx(
            dict(
                top1=top1[-1],
                top5=100 * metrics.top_k_accuracy_score(labels, scores, k=5, labels=range(9)),
                mean_class=100 * metrics.balanced_accuracy_score(labels, best),
                listed=50,
                scored=len(labels),
            )
        )
        expected = metrics.confusion_matrix(labels, best, labels=range(9))
        np.testing.assert_array_equal(confusion_matrix(result), expected)
        recalls = metrics.recall_score(labels, best, labels=np.unique(labels), average=None)
        assert list(result.per_class().values()) == pytest.approx(100 * recalls)
    assert figures['set/top1'] == pytest.approx(np.mean(top1))
    assert figures['set/top1_std'] == pytest.approx(np.std(top1))


def test_base_and_novel_alone_and_against_the_joint_vocabulary(tmp_path):
    random = np.random.default_rng(0)
    logits = 3 * random.normal(size=(200, 2, 16))
    halves = [
        subset('base', range(120), list(range(0, 16, 2)), random),
        subset('novel', range(120, 200), list(range(1, 16, 2)), random),
    ]
    metric, figures = evaluated(halves, logits)
    alone, joint = [], []
    for half in halves:
        best = probabilities(logits, half.videos, half.columns).argmax(axis=1)
        alone.append(100 * metrics.accuracy_score(half.labels, best))
        best = probabilities(logits, half.videos, range(16)).argmax(axis=1)
        joint.append(100 * metrics.accuracy_score(np.take(half.columns, half.labels), best))
    for prefix, expected in [('set/', alone), ('set/joint_', joint)]:
        ours = [figures[prefix + name] for name in ('base', 'novel', 'hm')]
        assert ours == pytest.approx([*expected, hmean(expected)])

    write_results(tmp_path, figures, metric, seed=3)
    assert read_results(tmp_path)['metrics'] == figures
    assert (tmp_path / 'confusion_set_novel.png').read_bytes().startswith(b'\x89PNG')
    (tmp_path / 'results.json').write_text('{"format": 2}')
    with pytest.raises(InputError, match='newer format'):
        read_results(tmp_path)


def test_nothing_to_score_and_scores_that_are_not_numbers_are_errors():
    subsets = [subset('base', range(4), [0, 1], np.random.default_rng(0))]
    with pytest.raises(InputError, match='None of the 4 videos of set base'):
        evaluated(subsets, np.zeros((4, 1, 2)), unreadable=range(4))
    with pytest.raises(WeightsError, match='not finite'):
        evaluated(subsets, np.full((4, 1, 2), np.nan))


def test_the_wrong_videos_are_listed_the_most_confident_first(tmp_path):
    random = np.random.default_rng(1)
    logits, columns = 3 * random.normal(size=(40, 2, 16)), [9, 2, 5]
    tested = subset('base', range(10, 40), columns, random)
    metric, figures = evaluated([tested], logits, unreadable={12})
    write_results(tmp_path, figures, metric)
    scores = probabilities(logits, tested.videos, columns)
    expected = [
        dict(
            video=f'{video}.mp4',
            label=tested.classes[label],
            predicted=tested.classes[row.argmax()],
            probability=pytest.approx(row.max()),
        )
        for video, label, row in sorted(
            zip(tested.videos, tested.labels, scores, strict=True), key=lambda each: -each[2].max()
        )
        if row.argmax() != label and video != 12
    ]
    assert expected and read_results(tmp_path)['subsets'][0]['mistakes'] == expected


def with_readings(subsets, volume, prior, **options):
    metric = OpenVocabMetric(**options)
    metric.dataset_meta = dict(subsets=subsets, videos=[f'{n}.mp4' for n in range(len(volume))])
    for n, (own, cosine) in enumerate(zip(torch.tensor(volume), torch.tensor(prior), strict=True)):
        readings = {'volume': own, 'global': cosine, 'sum': own + cosine}
        metric.process(None, [dict(video_index=n, view_logits=own, readings=readings)])
    return metric, metric.evaluate(len(volume))


def test_each_reading_scores_as_it_would_alone():
    random = np.random.default_rng(2)
    volume, prior = random.normal(size=(2, 60, 2, 16))
    halves = [
        subset('base', range(30), [0, 2, 4], random),
        subset('novel', range(30, 60), [1, 3, 5], random),
    ]
    _, figures = with_readings(halves, volume, prior)
    for reading, logits in {'volume': volume, 'global': prior, 'sum': volume + prior}.items():
        _, alone = evaluated(halves, logits)
        for name in ('set/base/top1', 'set/novel/top1', 'set/hm'):
            assert figures[f'{name}_{reading}'] == alone[name]


def test_the_priors_top_classes_are_taken_among_each_splits_own():
    random = np.random.default_rng(3)
    volume, prior = random.normal(size=(2, 50, 1, 16))
    prior *= 50  # Far wider than the margin by which a class is left out.
    splits = [
        subset(f'split{n}', range(50), random.permutation(16)[:9].tolist(), random) for n in (1, 2)
    ]
    metric, _ = with_readings(splits, volume, prior, top_classes=3)
    for split, result in zip(splits, metric.subset_results, strict=True):
        for video, label in zip(split.videos, split.labels, strict=True):
            own, cosines = volume[video, 0, split.columns], prior[video, 0, split.columns]
            by_prior = list(np.argsort(-cosines))
            order = sorted(by_prior[:3], key=lambda each: -own[each]) + by_prior[3:]
            assert (result.predictions[video], result.ranks[video]) == (
                order[0],
                order.index(label),
            )


def test_top_classes_is_a_count():
    with pytest.raises(InputError, match='from 1 up'):
        OpenVocabMetric(top_classes=0)
