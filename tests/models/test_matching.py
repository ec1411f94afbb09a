"""ActionCLIP and OST against their equations, and their loss over a whole step."""

import random

import open_clip
import pytest
import torch
import torch.nn.functional as F

from mmovar.catalog import Vocabulary, build_vocabulary
from tests.runs import first_moments, train_demo
from tests.tiny import VOCABULARY, losses_of, perturb, random_batch, small_model


def embed(model, texts):
    return model.text_encoder.tower.encode_text(open_clip.tokenize(list(texts)), normalize=True)


def frames_of(model, batch):
    return model(model.data_preprocessor(dict(batch))['inputs'])


def matching_loss(logits, labels):
    total = 0
    for side in (logits, logits.T):
        for row, label in zip(side, labels, strict=True):
            target = torch.tensor([10.0 * (other == label) for other in labels]).softmax(dim=0)
            total += (target * (target.log() - row.log_softmax(dim=0))).sum()
    return total / (2 * len(labels))


@torch.no_grad()
def test_action_clip():
    model = perturb(small_model('action_clip/demo')).eval()
    vocabulary = build_vocabulary(VOCABULARY.names[:3], 'action_clip')
    assert {len(prompts) for prompts in vocabulary.prompts} == {16}
    batch, labels = random_batch(5, vocabulary=vocabulary), [0, 1, 2, 0, 1]
    frames, fusion = frames_of(model, batch), model.head.fusion
    fused = frames + fusion.positions[:4]
    for block in fusion.blocks:
        fused = block(fused)
    clips = F.normalize((fused + frames).mean(dim=1), dim=-1)

    own = [random.Random(seed).choice(vocabulary.prompts[k]) for seed, k in enumerate(labels)]
    logits = model.text_encoder.tower.logit_scale.exp() * clips @ embed(model, own).T
    loss = losses_of(model, batch)['loss_matching']
    torch.testing.assert_close(loss, matching_loss(logits, labels))

    templates = zip(*vocabulary.prompts, strict=True)
    expected = sum((100 * clips @ embed(model, each).T).softmax(dim=1) for each in templates) / 16
    ours = torch.stack([record.pred_score for record in model.test_step(batch)])
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


def transported(cosines):
    kernel, right = (10 * cosines.double()).exp(), torch.ones(4).double()
    for _ in range(200):
        left = 1 / (len(kernel) * kernel @ right)
        right = 1 / (4 * kernel.T @ left)
    return (left[:, None] * kernel * right * cosines).sum().float() + cosines.mean()


@torch.no_grad()
def test_ost_with_eight_sentences_or_one():
    model = perturb(small_model('ost/demo', model__head__group=3)).eval()
    described = build_vocabulary('hmdb51', 'ost')
    vocabulary = Vocabulary(('a', 'b', 'c'), (*described.prompts[:2], ('a dive',)))
    batch, labels = random_batch(5, vocabulary=vocabulary), [0, 1, 2, 0, 1]
    logits = torch.zeros(5, 3)
    for clip, frames in enumerate(F.normalize(frames_of(model, batch), dim=-1)):
        for label, prompts in enumerate(vocabulary.prompts):
            for sentences in embed(model, (prompts * 8)[:8]).split(4):
                logits[clip, label] += transported(frames @ sentences.T) / 2
    logits *= model.text_encoder.tower.logit_scale.exp()
    ours = torch.cat([record.view_logits for record in model.test_step(batch)])
    torch.testing.assert_close(ours, logits, atol=1e-3, rtol=0)

    square = logits[:, labels]
    groups = 3 * matching_loss(square[:3, :3], labels[:3]) + 2 * matching_loss(
        square[3:, 3:], [0, 1]
    )
    loss = losses_of(model, batch)['loss_matching']
    torch.testing.assert_close(loss, 2 * groups / 5, atol=1e-3, rtol=0)


def test_osts_sentences_and_the_fall_back():
    for benchmark in ('hmdb51', 'ucf101'):
        assert {len(prompts) for prompts in build_vocabulary(benchmark, 'ost').prompts} == {8}
    plain = build_vocabulary('k400', dict(templates=['{description}']))
    assert build_vocabulary('k400', 'ost') == plain


@pytest.mark.parametrize('method', ['action_clip', 'ost'])
def test_accumulation_leaves_the_gradient_as_it_is(method, demo_data, tmp_path):
    for size in (7, 2):
        options = dict(train_cfg__total_batch=7, train_dataloader__batch_size=size)
        train_demo(
            demo_data, tmp_path / str(size), method, optim_wrapper__clip_grad=None, **options
        )
    whole, in_parts = (first_moments(tmp_path / f'{size}/epoch_1.pth') for size in (7, 2))
    torch.testing.assert_close(in_parts, whole, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize('method', ['clip', 'ost'])
@torch.no_grad()
def test_mixed_precision_does_not_round_the_cosines(method):
    model = small_model(f'{method}/demo').eval()
    inputs = model.data_preprocessor(dict(random_batch(3)))['inputs']
    video, text = model.extract_feat(inputs), model.embed(VOCABULARY)
    mixed = torch.autocast('cpu', torch.bfloat16)(model.score)(video, text)
    torch.testing.assert_close(mixed, model.score(video, text))
