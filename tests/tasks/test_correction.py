import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.class_weight import compute_sample_weight

from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads import CosineHead
from mmovar.models.heads.adapted import AdaptedHead, summarise
from mmovar.tasks.adapt import cross_validation
from mmovar.tasks.adapt.correction import Examples, Settings, correct, try_each
from mmovar.tasks.adapt.cross_validation import USUAL, fit, held_out_logits, partitions
from mmovar.tasks.adapt.measures import accuracy_of, class_aucs, hits_of


def noise(labels, groups=None, size=8):
    torch.manual_seed(0)
    labels = torch.tensor(labels)
    groups = torch.arange(len(labels)) if groups is None else torch.tensor(groups)
    logits = torch.randn(len(labels), int(labels.max()) + 1)
    return Examples(torch.randn(len(labels), 2 * size), logits, labels, groups)


def held_out_hits(videos):
    return hits_of(held_out_logits(videos, [lambda correction: correction])[0], videos)


def test_the_fit_is_scikit_learns_weighted_kernel_ridge():
    videos = noise([0] * 8 + [1] * 3 + [2] * 4 + [0, 1, 2])
    kept, new = videos[np.arange(15)], videos[np.arange(15, 18)]
    weights = compute_sample_weight('balanced', kept.labels)
    settings = Settings(order=0.5, centring=0.5, trust=0.5, ridge=0.3, strength=6)

    def mean(values):
        return np.average(values[:15], axis=0, weights=weights)

    def scaled(part, variance):
        part = part - mean(part)
        return part * np.sqrt(variance / mean((part**2).sum(axis=1)))

    logits, (shown, change) = videos.logits.numpy(), np.hsplit(videos.summaries.numpy(), 2)
    seen = np.hstack([scaled(shown, 0.4), scaled(change, 0.2)])
    points = np.hstack([seen, scaled(logits - logits.mean(axis=1, keepdims=True), 0.4)])
    kernel = (rbf_kernel(points, gamma=0.5) + 0.2 * seen @ seen.T)[:, :15]
    prior = (logits - mean(logits) / 2) / 2
    errors = np.eye(3)[kept.labels] - softmax(prior[:15], axis=1)
    oracle = KernelRidge(0.3, kernel='precomputed').fit(kernel[:15], errors, weights)
    expected = prior[15:] + 6 * oracle.predict(kernel[15:])
    _, tried = try_each(kept, new, [settings._replace(strength=1), settings])
    np.testing.assert_allclose(tried, expected, atol=1e-4)
    fitted = correct(kept, settings, sharpness=2)(new.summaries, new.logits)
    np.testing.assert_allclose(fitted, 2 * expected, atol=1e-4)


def test_the_head_scores_as_the_fit_did():
    torch.manual_seed(0)
    video, anchors = VideoFeatures(torch.randn(12, 3, 8)), torch.eye(3, 8)
    text = TextFeatures(anchors, torch.tensor(10.0))
    logits = CosineHead()(video, text).log_softmax(dim=1)
    videos = Examples(summarise(video), logits, torch.arange(12) % 3, torch.arange(12))
    correction, head = correct(videos[np.arange(9)], USUAL), AdaptedHead(8, 'abc', examples=9)
    head.load_state_dict(dict(correction._asdict(), anchors=anchors))
    expected = correction(videos.summaries, logits)
    torch.testing.assert_close(head(video, text).softmax(1), expected.softmax(1))


def test_own_odds_are_exact_where_a_probability_rounds_to_one():
    head, text = AdaptedHead(3, 'abc'), TextFeatures(torch.eye(3), torch.tensor(0.0))
    head.anchors.copy_(text.embeddings), head.bias.copy_(torch.tensor([0, 22, 1]))
    odds = head.with_own_odds(VideoFeatures(torch.ones(1, 1, 3)), text, torch.zeros(1, 3), [])
    np.testing.assert_allclose(odds[0], head.bias.double().softmax(0).logit(), atol=1e-4)


def test_auc_is_scikit_learns_with_ties_and_empty_classes():
    logits = torch.from_numpy(np.random.default_rng(0).normal(size=(9, 4))).repeat(3, 1)
    labels = torch.from_numpy(np.random.default_rng(1).integers(3, size=27))
    expected = [roc_auc_score(labels == it, logits.softmax(1)[:, it]) for it in range(3)]
    np.testing.assert_allclose(class_aucs(logits, labels), [*expected, np.nan])


def test_words_that_rank_well_but_always_win_keep_their_auc():
    videos = noise([0, 1] * 12, size=2)
    videos.logits[:, 1] = videos.logits[:, 0] + videos.labels + 0.4 * videos.logits[:, 1] + 0.6
    before, after = (
        accuracy_of(logits, videos, 'ab')
        for logits in (videos.logits[None], *held_out_logits(videos, [lambda it: it]))
    )
    assert after.top1.value > before.top1.value + 0.2
    assert after.mean_auc > before.mean_auc - 0.05


def test_of_too_many_videos_the_largest_class_gives_way(monkeypatch):
    monkeypatch.setattr(cross_validation, '_MOST_TO_FIT_ON', 9)
    videos = noise([0] * 30 + [1] * 3)
    videos.summaries[30:] += 9
    points = fit(videos)[1].points
    assert (len(points), (points[:, 0] > 0).sum()) == (9, 3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(2, 9)), max_size=20))
def test_folds_hold_out_a_video_once_and_never_split_a_group(rows):
    videos = noise(*zip((0, 0), (1, 1), *rows, strict=True))
    for folds in partitions(videos):
        tested = [row for _, held_out in folds for row in held_out]
        assert len(tested) == len(set(tested))
        for kept, held_out in folds:
            assert not set(videos.groups[kept].tolist()) & set(videos.groups[held_out].tolist())
            assert set(videos.labels[held_out].tolist()) <= set(videos.labels[kept].tolist())


@pytest.mark.parametrize('shots', [2, 3, 10])
def test_each_fold_leaves_all_classes_equally_many_examples(shots):
    videos = noise(list(range(7)) * shots)
    for folds in partitions(videos):
        assert sorted(row for _, rows in folds for row in rows) == list(range(len(videos)))
        assert all(len(videos.labels[kept].bincount().unique()) == 1 for kept, _ in folds)


def test_copies_in_one_group_do_not_raise_the_held_out_accuracy():
    copies = noise([0, 1, 2, 3] * 10, size=32)[np.repeat(np.arange(40), 3)]
    ungrouped = Examples(copies.summaries, copies.logits, copies.labels, torch.arange(120))
    assert held_out_hits(copies).mean() < 0.45 and held_out_hits(ungrouped).mean() > 0.8


def test_with_one_video_a_class_nothing_is_claimed_or_chosen():
    videos = noise(range(6))
    videos.logits[:3, :3] += 9 * torch.eye(3)
    assert held_out_hits(videos).tolist() == (videos.logits.argmax(1) == videos.labels).tolist()
    assert fit(videos)[0] == USUAL


def test_the_settings_follow_the_evidence():
    videos = noise([0, 1, 2] * 20)
    videos.logits.mul_(100)
    videos.summaries[:, 8:11] += 2 * torch.eye(3)[videos.labels]
    settings, _ = fit(videos)
    assert settings.trust == 0 and settings.order > USUAL.order


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_head_leaves_new_words_alone_whichever_classes_are_asked_for(seed, frames):
    torch.manual_seed(seed)
    head, video = AdaptedHead(16, ['a', 'b', 'c']), VideoFeatures(torch.randn(4, frames, 16))
    words = torch.nn.functional.normalize(torch.randn(8, 16), dim=1)
    head.anchors.copy_(words[:3])
    head.weight.normal_(), head.bias.normal_()
    text = TextFeatures(words, torch.tensor(10.0))
    logits, plain = head(video, text), CosineHead()(video, text)

    assert torch.equal(logits[:, 3:], plain[:, 3:])
    assert not torch.allclose(logits[:, :3], plain[:, :3])
    torch.testing.assert_close(logits[:, :3].amax(dim=1), plain[:, :3].amax(dim=1))
    some = head(video, TextFeatures(words[[7, 1, 2]], text.logit_scale))
    assert torch.equal(some.argmax(dim=1) == 0, plain[:, [7, 1, 2]].argmax(dim=1) == 0)
    torch.testing.assert_close(some[:, 1:].diff(), logits[:, 1:3].diff())


def test_a_label_is_recognised_in_any_spelling_and_by_words_before_names():
    head = AdaptedHead(1, ['sit_down', 'fall', 'lie'], ['sit_down', 'lie', 'rest'])
    head.anchors.copy_(torch.tensor([[1], [2], [3]]))
    text = TextFeatures(torch.zeros(5, 1), torch.tensor(1.0))
    known = head.recognise(['Sit down', 'fall', 'lie', 'rest', 'sit'], text)
    assert known.embeddings.flatten().tolist() == [1, 2, 2, 3, 0]
    assert not text.embeddings.any(), "the text encoder's cache is left alone"


def test_playing_backwards_negates_the_change_alone():
    frames = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    forwards, backwards = (summarise(VideoFeatures(each)) for each in (frames, frames.flip(1)))
    torch.testing.assert_close(backwards, forwards * torch.tensor([1] * 4 + [-1] * 4))
