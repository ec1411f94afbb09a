"""SimVA's wiring: the volume, class sampling, both losses and the shortlist."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmaction.registry import MODELS

from mmovar.catalog import Vocabulary
from mmovar.config.loading import load_config
from mmovar.errors import WeightsError
from mmovar.models import VideoFeatures
from mmovar.models.batches import training_batch
from mmovar.models.necks import AdaptiveShortlist, SimilarityVolumeNeck, TopClassSampler
from tests.tiny import VOCABULARY, losses_of, perturb, random_batch, small_model


def scores(model, batch):
    with torch.no_grad():
        return torch.stack([record.view_logits for record in model.eval().test_step(batch)])


def test_the_papers_model_has_its_number_of_parameters():
    with torch.device('meta'):
        model = MODELS.build(load_config('simva/k400_zs', {'model.clip.weights': 'random'}).model)
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert trained == 124_323_841 + 308_565


def test_the_volume_is_equation_1():
    patches, texts = torch.randn(2, 2, 2, 3, 4), F.normalize(torch.randn(2, 3, 4), dim=-1)
    volume = SimilarityVolumeNeck(4).similarity(VideoFeatures(patches.mean((2, 3)), patches), texts)
    for b, m, t, i, j in itertools.product(*map(range, volume.shape)):
        expected = F.cosine_similarity(patches[b, t, i, j], texts[b, m], dim=0)
        torch.testing.assert_close(volume[b, m, t, i, j], expected)


@given(classes=st.integers(2, 30), budget=st.integers(2, 12), seed=st.integers(0, 999))
def test_sampling_keeps_true_classes_and_strays_by_less_than_the_noise(classes, budget, seed):
    generator = torch.Generator().manual_seed(seed)
    prior = torch.rand(3, classes, generator=generator) * 2 - 1
    labels = torch.randint(classes, (3, 2), generator=generator)
    targets = F.one_hot(labels, classes).float().mean(dim=1)
    sampler = TopClassSampler(budget)
    sampled = sampler(prior, targets, [seed, 1, 2])
    if classes <= budget:
        assert sampled is None
        return
    assert torch.equal(sampler(prior[:1], targets[:1], [seed])[0], sampled[0])
    for cosines, chosen, true in zip(prior, sampled.tolist(), labels.tolist(), strict=True):
        assert len(set(chosen)) == budget and set(true) <= set(chosen)
        left_out = set(range(classes)) - set(chosen)
        for taken, left in itertools.product(set(chosen) - set(true), left_out):
            assert cosines[taken] + 0.5 > cosines[left]


def test_the_noise_differs_between_clips():
    sampled = TopClassSampler(5)(torch.zeros(2, 99), torch.zeros(2, 99), [1, 2])
    assert set(sampled[0].tolist()) != set(sampled[1].tolist())


def test_the_losses_and_the_log_follow_from_the_full_scores():
    model, batch = perturb(small_model('simva/k400_zs'), 0.3), random_batch(clips=5)
    summed = scores(model, batch)[:, 0]
    model.head.predict_with = 'global'
    cosine = scores(model, batch)[:, 0]
    model.head.predict_with = 'volume'
    volume = scores(model, batch)[:, 0]
    torch.testing.assert_close(summed, volume + cosine)

    labels, prior = torch.arange(5), cosine / model.text_encoder.tower.logit_scale.exp()
    sampled = TopClassSampler(3)(prior, torch.eye(5), range(5))
    remapped = (sampled == labels[:, None]).int().argmax(dim=1)
    expected = dict(
        loss_volume=F.cross_entropy(volume.gather(1, sampled), remapped),
        loss_global=F.cross_entropy(cosine, labels),
        volume_acc=(volume.gather(1, sampled).argmax(dim=1) == remapped).float().mean(),
        global_acc=(cosine.argmax(dim=1) == labels).float().mean(),
        prior_recall=((cosine > cosine.diag()[:, None]).sum(dim=1) < 3).float().mean(),
    )
    torch.testing.assert_close(losses_of(model.train(), batch), expected)


def test_shuffling_the_classes_shuffles_the_scores():
    model, order = perturb(small_model('simva/k400_zs')), [3, 0, 4, 2, 1]
    shuffled = Vocabulary(tuple(VOCABULARY.names[index] for index in order))
    expected = scores(model, random_batch())[..., order]
    torch.testing.assert_close(scores(model, random_batch(vocabulary=shuffled)), expected)


def test_a_large_vocabulary_is_scored_in_blocks_with_the_same_result():
    model, names = perturb(small_model('simva/k400_zs')), tuple(f'act {n}' for n in range(300))
    everything = scores(model, random_batch(1, vocabulary=Vocabulary(names)))
    some = scores(model, random_batch(1, vocabulary=Vocabulary(names[250:260])))
    torch.testing.assert_close(everything[..., 250:260], some)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=20), st.floats(0, 1), st.integers(1, 5))
def test_the_shortlist_is_the_shortest_that_covers(logits, coverage, floor):
    probabilities = torch.tensor(logits).softmax(dim=0)
    taken = probabilities[AdaptiveShortlist(coverage, floor, cap=8)(torch.tensor(logits))]
    assert min(floor, len(logits)) <= len(taken) <= 8
    assert torch.equal(taken, probabilities.topk(len(taken)).values)
    assert len(taken) == 8 or taken.sum() >= coverage - 1e-5
    assert len(taken) <= floor or taken[:-1].sum() < coverage + 1e-5


def test_classes_left_out_rank_last_in_the_priors_order():
    model, batch = perturb(small_model('simva/k400_zs'), 0.3), random_batch(3)
    full = scores(model, batch)[:, 0]
    model.neck.shortlist = AdaptiveShortlist(floor=2, cap=2)
    short = scores(model, batch)[:, 0]
    model.head.predict_with = 'global'
    by_prior = scores(model, batch)[:, 0].argsort(descending=True)
    torch.testing.assert_close(short.gather(1, by_prior[:, :2]), full.gather(1, by_prior[:, :2]))
    assert torch.equal(short.argsort(descending=True)[:, 2:], by_prior[:, 2:])


@pytest.mark.parametrize('seed', range(6))
def test_a_blend_weighs_labels_as_it_weighs_pixels_and_samples_both(seed):
    blending = dict(blending=dict(type='mmovar.MixupCutmix'))
    model = small_model('simva/k400_zs', model__data_preprocessor=blending)
    batch = random_batch(seed=seed)
    for clip, value in zip(batch['inputs'], (255, 0), strict=True):
        clip.fill_(value)
    blended = model.data_preprocessor(batch, training=True)
    batch = training_batch(blended['inputs'], blended['data_samples'])
    pixels = batch.clips * model.data_preprocessor.std + model.data_preprocessor.mean
    torch.testing.assert_close(batch.targets[:, 0], pixels.mean(dim=(1, 2, 3, 4)) / 255)
    sampled = model.neck.sampler(-batch.targets, batch.targets, batch.seeds)
    torch.testing.assert_close(batch.targets.gather(1, sampled).sum(dim=1), torch.ones(2))


def test_weights_for_other_patches_do_not_load():
    tokens = small_model('simva/k400_zs', model__backbone__patches='tokens')
    with pytest.raises(WeightsError, match='reads_shares'):
        small_model('simva/k400_zs').load_state_dict(tokens.state_dict())
