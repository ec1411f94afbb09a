import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from mmovar.adaptation.correction import Examples, Settings, fit_each
from mmovar.adaptation.cross_validation import folds, held_out_logits
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.heads import CosineHead
from mmovar.models.heads.adapted import AdaptedHead, summarise


def noise(labels, groups=None, size=8):
    torch.manual_seed(0)
    labels = torch.tensor(labels)
    groups = torch.arange(len(labels)) if groups is None else torch.tensor(groups)
    logits = torch.randn(len(labels), int(labels.max()) + 1)
    return Examples(torch.randn(len(labels), 2 * size), logits, labels, groups)


@pytest.mark.parametrize('size', [2, 20])
def test_the_fit_is_scikit_learns_weighted_ridge(size):
    videos = noise([0] * 8 + [1] * 3 + [2] * 4, size=size)
    weights = compute_sample_weight('balanced', videos.labels)
    settings = Settings(order=0.25, trust=0.5, ridge=0.3, strength=6)

    def centred(values):
        return values.numpy() - np.average(values.numpy(), axis=0, weights=weights)

    def scaled(half, variance):
        return half * np.sqrt(variance / np.average((half**2).sum(axis=1), weights=weights))

    shown, change = np.hsplit(centred(videos.summaries), 2)
    inputs, prior = np.hstack([scaled(shown, 1), scaled(change, 0.25)]), centred(videos.logits) / 2
    errors = np.eye(3)[videos.labels] - np.exp(prior) / np.exp(prior).sum(axis=1, keepdims=True)
    oracle = Ridge(0.3, fit_intercept=False).fit(inputs, errors, sample_weight=weights)
    _, correction = fit_each(videos, [settings._replace(strength=1), settings])
    np.testing.assert_allclose(correction(videos), prior + 6 * oracle.predict(inputs), atol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(2, 9)), max_size=20))
def test_folds_hold_out_each_video_once_and_never_split_a_group(rows):
    videos = noise(*zip((0, 0), (1, 1), *rows, strict=True))
    splits = list(folds(videos))
    assert sorted(row for _, held_out in splits for row in held_out) == list(range(len(videos)))
    for kept, held_out in splits:
        assert len(kept) and len(kept) + len(held_out) == len(videos)
        assert not set(videos.groups[kept].tolist()) & set(videos.groups[held_out].tolist())


def test_copies_in_one_group_do_not_raise_the_held_out_accuracy():
    copies = noise([0, 1, 2, 3] * 10, size=32)[np.repeat(np.arange(40), 3)]
    ungrouped = Examples(copies.summaries, copies.logits, copies.labels, torch.arange(120))
    honest, leaky = (
        (held_out_logits(each).argmax(dim=1) == each.labels).float().mean()
        for each in (copies, ungrouped)
    )
    assert honest < 0.45 and leaky > 0.8


def test_a_held_out_score_owes_nothing_to_the_videos_of_its_fold():
    videos = noise([0, 1, 2] * 5)
    _, (row, *others) = next(folds(videos))
    before = held_out_logits(videos)[row]
    videos.summaries[others] *= -5
    videos.logits[others] *= -5
    torch.testing.assert_close(held_out_logits(videos)[row], before)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_head_leaves_new_words_alone_and_ignores_the_other_labels(seed, frames):
    torch.manual_seed(seed)
    head, video = AdaptedHead(16, ['a', 'b', 'c']), VideoFeatures(torch.randn(4, frames, 16))
    words = torch.nn.functional.normalize(torch.randn(8, 16), dim=1)
    head.anchors.copy_(words[:6].view(2, 3, 16))
    head.weight.normal_(), head.bias.normal_()
    text = TextFeatures(words, torch.tensor(10.0))
    logits, plain = head(video, text), CosineHead()(video, text)

    assert torch.equal(logits[:, 6:], plain[:, 6:])
    assert torch.equal(logits[:, :3], logits[:, 3:6])
    assert not torch.allclose(logits[:, :3], plain[:, :3])
    torch.testing.assert_close(logits[:, :3].amax(dim=1), plain[:, :3].amax(dim=1))
    some = TextFeatures(words[[7, 1]], text.logit_scale)
    torch.testing.assert_close(head(video, some), logits[:, [7, 1]])


def test_playing_backwards_negates_the_change_alone():
    frames = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    forwards, backwards = (summarise(VideoFeatures(each)) for each in (frames, frames.flip(1)))
    torch.testing.assert_close(backwards, forwards * torch.tensor([1] * 4 + [-1] * 4))
