"""BDC-CLIP against its equations, written as loops."""

import itertools

import open_clip
import pytest
import torch
import torch.nn.functional as F

from mmovar.catalog import Vocabulary
from mmovar.checkpoints.files import read_checkpoint
from mmovar.datasets.subset import Subset
from mmovar.training.metrics import OpenVocabMetric
from mmovar.training.testing import run_test
from tests.runs import demo_config, train_demo
from tests.tiny import FRAMES, SIZE, VOCABULARY, perturb, random_batch, small_model

CLIPS = torch.randn(2, 1, 3, FRAMES, SIZE, SIZE, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope='module')
def model():
    return perturb(small_model('bdc_clip/demo'), 0.2).eval().requires_grad_(False)


def mixture_of(model, vocabulary, clips=CLIPS):
    video, text = model.encode(clips, model.request), model.text_encoder(vocabulary)
    return model.head.mixture(video, text, model.neck(video, text))


def descriptor(tokens, summary):
    tokens, summary, size = tokens.double(), summary.double(), len(summary)
    weighted = tokens * (tokens @ summary / size**0.5).softmax(dim=0)[:, None]
    distances = tokens.new_zeros(size, size)
    for i, j in itertools.product(range(size), repeat=2):
        squares = (weighted[:, i] - weighted[:, j]).square().sum()
        distances[i, j] = (squares / (2 * len(tokens)) + 1e-5).sqrt()
    centred = [
        distances[i, j] - distances[i].mean() - distances[:, j].mean() + distances.mean()
        for i in range(size)
        for j in range(i, size)
    ]
    return torch.stack(centred).float()


def test_the_three_scores_and_their_mixture(model):
    image, text, neck = model.backbone.tower, model.text_encoder.tower, model.neck
    tokens = open_clip.tokenize(VOCABULARY.names)
    states = text.token_embedding(tokens) + text.positional_embedding
    words = text.ln_final(text.transformer(states, attn_mask=text.attn_mask)) @ text.text_projection
    reduced = zip(neck.text_reduction(words), tokens.argmax(dim=1), strict=True)
    classes = torch.stack([descriptor(each, each[end]) for each, end in reduced])
    ours = mixture_of(model, VOCABULARY)
    for number, frames in enumerate(model.backbone.embed(CLIPS[:, 0])):
        alone, joint = image.transformer.resblocks
        frames = joint(alone(frames).flatten(0, 1)[None]).view_as(frames)
        frames = image.ln_post(frames) @ image.proj
        reduced = neck.video_reduction(frames)
        described = torch.stack([descriptor(each, each[0]) for each in reduced])
        attention = (neck.query(reduced[:, 0]) @ neck.key(reduced[:, 0]).T / 6**0.5).softmax(dim=1)
        clip = (attention @ described + described).mean(dim=0)
        mean, ends = frames[:, 0].mean(dim=0), text.encode_text(tokens)
        expected = [
            text.logit_scale.exp() * F.cosine_similarity(mean, ends, dim=-1),
            (neck.logit_scale.exp() // 5) * F.cosine_similarity(clip, classes, dim=-1),
            *(classifier(clip) for classifier in model.head.classifier.values()),
        ]
        torch.testing.assert_close(ours.logits[number], torch.stack(expected), atol=2e-3, rtol=0)
        mixed = torch.tensor([0.2, 0.5, 0.3]) @ ours.logits[number].softmax(dim=1)
        torch.testing.assert_close(ours.among()[number].exp(), mixed)


def test_shuffling_the_frames_changes_nothing(model):
    shuffled = mixture_of(model, VOCABULARY, CLIPS[:, :, :, [2, 0, 3, 1]])
    expected = mixture_of(model, VOCABULARY).logits
    torch.testing.assert_close(shuffled.logits, expected, atol=1e-3, rtol=0)


def test_the_classifier_counts_among_its_own_classes_in_any_order_and_among_no_others(model):
    names, own = VOCABULARY.names, mixture_of(model, VOCABULARY).among()
    torch.testing.assert_close(mixture_of(model, Vocabulary(names[::-1])).among(), own.flip(1))
    for others in (names[1:], (*names, 'swim'), ('swim', *names[1:])):
        mixture = mixture_of(model, Vocabulary(others))
        expected = torch.tensor([2 / 7, 5 / 7]) @ mixture.logits[:, :2].softmax(dim=-1)
        torch.testing.assert_close(mixture.among().exp(), expected)


@pytest.mark.parametrize('as_published', [None, 'vifi_clip'])
def test_a_test_mixes_among_each_subsets_own_classes(as_published):
    model = small_model('bdc_clip/hmdb51_b2n', as_published=as_published)
    model = perturb(model, 0.2).eval().requires_grad_(False)
    halves = dict(base=VOCABULARY.names, novel=('swim', 'fly', 'row'))
    both = Vocabulary(halves['novel'] + halves['base'])
    subsets = [
        Subset('hmdb51', half, [0, 1], (0, 1), names, tuple(map(both.names.index, names)))
        for half, names in halves.items()
    ]
    metric = OpenVocabMetric()
    metric.dataset_meta = dict(subsets=subsets, videos=['a', 'b'])
    records = model.test_step(random_batch(vocabulary=both))
    metric.process(None, [dict(each.to_dict(), video_index=n) for n, each in enumerate(records)])
    metric.evaluate(2)

    shares = [(0.3, 0.3, 0.4), (0.4, 0.6)] if as_published else [(0.2, 0.5, 0.3), (2 / 7, 5 / 7)]
    clips = model.data_preprocessor(random_batch())['inputs']
    for result, own in zip(metric.subset_results, shares, strict=True):
        logits = mixture_of(model, Vocabulary(result.subset.classes), clips).logits
        expected = torch.tensor(own) @ logits[:, : len(own)].softmax(dim=-1)
        assert result.confidences == pytest.approx(expected.amax(dim=1).numpy(), abs=1e-4)


def test_a_run_names_its_classes_and_start_from_keeps_all_but_another_vocabularys_classifier(
    demo_data, tmp_path
):
    train_demo(demo_data, tmp_path / 'first', 'bdc_clip')
    first = read_checkpoint(tmp_path / 'first/epoch_1.pth')
    assert first.description.parts['head']['training_classes'] == ['jump', 'run', 'sit']
    figures = run_test(demo_config(demo_data, tmp_path / 'first', 'bdc_clip'), [tmp_path / 'first'])
    assert figures['shapes/novel/scored'] == 2

    second = train_demo(
        demo_data,
        tmp_path / 'second',
        'bdc_clip',
        start_from=str(tmp_path / 'first/epoch_1.pth'),
        train_dataloader__dataset__classes=['sit', 'run', 'jump'],
        optim_wrapper__paramwise_cfg__new_lr=0,
        randomness__seed=1,
    ).model
    assert torch.equal(second.neck.query.weight, first.weights['neck.query.weight'])
    (before,) = (w for name, w in first.weights.items() if 'classifier' in name and w.ndim == 2)
    (classifier,) = second.head.classifier.values()
    assert not torch.allclose(classifier.weight, before, atol=0.01)
