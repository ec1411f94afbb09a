"""``simva_residual``: where it starts, its equation, and that classes never interact."""

import itertools

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F

import mmovar
from mmovar.catalog import Vocabulary
from mmovar.layers.running_mean import DECAY, RunningMean
from mmovar.layers.word_map import WordMap
from mmovar.models import Batch, TextFeatures, VideoFeatures
from mmovar.models.necks import AdaptiveShortlist, ResidualVolumeNeck, TopClassSampler
from mmovar.video import write_video
from tests.predicting import LABELS, blotches, command, predictor_of
from tests.runs import train_demo
from tests.tiny import losses_of, perturb, random_batch, small_model, write_demo_data


def scores(model, batch):
    with torch.no_grad():
        return torch.stack([record.view_logits for record in model.eval().test_step(batch)])


def trained_model():
    """The weights have moved, and two steps have filled the means."""
    model = perturb(small_model('simva_residual/k400_zs'), 0.3)
    for seed in (1, 2):
        losses_of(model.train(), random_batch(seed=seed))
    return model


@pytest.fixture(scope='module')
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp('residual')
    data = write_demo_data(folder / 'data')
    train_demo(data, folder / 'run', 'simva_residual', model__neck__depth=1)
    return folder / 'run/epoch_1.pth'


def test_before_its_first_step_it_is_the_zero_shot_model():
    model, batch = small_model('simva_residual/k400_zs'), random_batch(3, views=2)
    model.init_weights()
    torch.testing.assert_close(scores(model, batch), scores(small_model('clip/zs'), batch))


def test_the_loss_is_on_the_sum_among_the_sampled_classes():
    model, batch = trained_model(), random_batch(clips=5, seed=7)
    losses = losses_of(model.train(), batch)
    summed = scores(model, batch)[:, 0]
    model.head.predict_with = 'global'
    cosine, labels = scores(model, batch)[:, 0], torch.arange(5)
    prior = cosine / model.text_encoder.tower.logit_scale.exp()
    sampled = TopClassSampler(3)(prior, torch.eye(5), range(7, 12))
    remapped = (sampled == labels[:, None]).int().argmax(dim=1)
    assert {name: loss.item() for name, loss in losses.items() if 'loss' in name} == pytest.approx(
        dict(
            loss_sum=F.cross_entropy(summed.gather(1, sampled), remapped).item(),
            loss_global=F.cross_entropy(cosine, labels).item(),
        ),
        rel=1e-4,
    )


def test_a_class_scores_the_same_alone_in_chunks_and_on_a_shortlist():
    model, names = trained_model(), tuple(f'act {n}' for n in range(260))
    batch = random_batch(2, vocabulary=Vocabulary(names))
    everything = scores(model, batch)
    model.neck.aggregator.chunk_size = 3
    some = scores(model, random_batch(2, vocabulary=Vocabulary(names[252:])))
    torch.testing.assert_close(everything[..., 252:], some)
    model.neck.shortlist = AdaptiveShortlist(floor=4, cap=4)
    short = scores(model, batch).topk(4)
    torch.testing.assert_close(short.values, everything.gather(-1, short.indices))


def test_with_shares_the_aggregator_sees_their_spread_and_a_part_of_the_offset_goes():
    torch.manual_seed(0)
    neck = perturb(ResidualVolumeNeck(8, 'shares', False, channels=8, heads=2, window=2), 0.3)
    neck.patch.mean, words = torch.randn(8), F.normalize(torch.randn(3, 8), dim=-1)
    shares = torch.randn(1, 2, 2, 2, 8)
    video, length = VideoFeatures(shares.mean(dim=(2, 3)), shares), shares.mean((1, 2, 3)).norm()
    for word, logit in zip(words, neck(video, TextFeatures(words, 1)).logits[0], strict=True):
        spread = shares @ word / length - video.clip[0] @ word
        scores = neck.aggregator(10 * spread[None], shares / length)
        offset = 1000 * neck.offset_weight * word @ neck.patch.mean
        torch.testing.assert_close(logit, 3 * scores.mean() - offset, atol=1e-3, rtol=1e-4)


def test_a_words_closeness_to_all_patches_is_centred_away():
    """Every training patch is ``usual``, so a clip of such patches says nothing of any word."""
    torch.manual_seed(0)
    neck = perturb(ResidualVolumeNeck(8, channels=8, heads=2, window=2), 0.3)
    # Along one axis, its cosines have no rounding for the neck's gains to magnify.
    usual, words = 3 * torch.eye(8)[0], F.normalize(torch.randn(7, 8), dim=-1)
    video = VideoFeatures(usual.expand(1, 3, 8), usual.expand(1, 3, 2, 2, 8))
    for step in (1, 2):
        batch = Batch(torch.empty(0), torch.eye(3)[:1], Vocabulary(tuple('abc')), [0], step)
        neck(video, TextFeatures(words[:3], torch.tensor(1.0)), batch)
    logits = neck.eval()(video, TextFeatures(words, torch.tensor(1.0))).logits
    torch.testing.assert_close(logits, logits[:, :1].expand(1, 7), atol=1e-4, rtol=0)


@pytest.mark.parametrize('times', [[0], [-1, 1], [-1, -1 / 3, 1 / 3, 1]])
def test_the_word_map_is_its_equation(times):
    layer, frames, words = perturb(WordMap(4), 1), torch.randn(2, len(times), 4), torch.randn(3, 4)
    found = layer(frames, words)
    for b, m, t in itertools.product(*map(range, found.shape)):
        look, change = (words[m] / words[m].norm() @ layer.weight).chunk(2)
        torch.testing.assert_close(found[b, m, t], (look + times[t] * change) @ frames[b, t])


@pytest.mark.parametrize('batch_size', [1, 4, 6])
def test_the_running_mean_is_of_earlier_steps_however_they_are_divided(batch_size):
    steps, running = torch.randn(4, 6, 3), RunningMean(3)
    for number, vectors in enumerate(steps):
        for batch in vectors.split(batch_size):
            running.record(batch, number)
    weights = [DECAY**2, DECAY, 1]
    np.testing.assert_allclose(
        running.mean, np.average(steps[:3].mean(dim=1), axis=0, weights=weights), atol=1e-6
    )


def test_the_explained_volume_is_the_correction(checkpoint, tmp_path):
    write_video(clip := tmp_path / 'clip.mp4', blotches(12), 10)
    predictor = predictor_of(checkpoint)
    seen = predictor.explain(clip, LABELS, top_k=len(LABELS))
    features = predictor.encode([predictor.preprocessor.read(clip)])
    text = predictor.embed([label for label, _ in seen.ranking])
    correction = torch.from_numpy(seen.volume).mean(dim=(1, 2, 3))
    logits = text.logit_scale.detach() * (text.embeddings @ features.clip[0]) + correction
    assert correction.std() > 1e-3
    assert logits.softmax(0).tolist() == pytest.approx([s for _, s in seen.ranking], abs=1e-5)


def test_onnx_agrees_for_other_numbers_of_labels_and_clips(checkpoint, tmp_path, capsys):
    status, _, err = command(capsys, 'export', '--model', checkpoint, '-o', tmp_path / 'a.onnx')
    assert status == 0, err
    session, predictor = onnxruntime.InferenceSession(tmp_path / 'a.onnx'), predictor_of(checkpoint)
    for count, labels in [(1, 'hmdb51'), (3, ['dive'])]:
        shape = count, *session.get_inputs()[0].shape[1:]
        clips = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        embedded = mmovar.Predictor(checkpoint).embed_labels(labels)
        (logits,) = session.run(['logits'], dict(clips=clips, label_embeddings=embedded))
        with torch.inference_mode():
            features = predictor.encode([torch.from_numpy(clips).permute(0, 4, 1, 2, 3)])
            expected = predictor.recognizer.score(features, predictor.embed(labels))
        np.testing.assert_allclose(logits, expected, atol=1e-4, rtol=1e-4)
