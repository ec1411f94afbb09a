"""MAXI's loss against its equation, its matching against prediction, and its bags."""

import json
import shutil
from collections import Counter

import pytest
import torch

from mmovar import Predictor
from mmovar.catalog.lists.bags import class_bags, video_bags
from mmovar.errors import InputError
from mmovar.video.source import Source
from tests.models.test_matching import embed, frames_of
from tests.runs import assert_same_bits, first_moments, train_demo
from tests.tiny import VOCABULARY, losses_of, perturb, random_batch, small_checkpoint, small_model

DATASET = 'train_dataloader__dataset__'
TRAINED = 'shapes/train/*/*.mp4'


@torch.no_grad()
def test_the_loss_in_groups_with_and_without_words():
    model = perturb(small_model('maxi/demo', model__head__group=4, model__head__texts=4)).eval()
    labels = [0, 1, 0, 0, 2, 1]
    words = [('leap', 'hop'), (), ('rise',), ('fly', 'go up', 'land', 'hop'), ('rest',), ('hop',)]
    batch = random_batch(6)
    for sample, label, bag in zip(batch['data_samples'], labels, words, strict=True):
        sample.set_gt_label(label).set_metainfo(dict(words=bag))
    clips = torch.nn.functional.normalize(frames_of(model, batch).mean(dim=1), dim=-1)
    names = [VOCABULARY.names[label] for label in labels]
    bags = [
        embed(model, ([f'{name} {word}.' for word in bag] or [name]) * 4)[:4]
        for name, bag in zip(names, words, strict=True)
    ]
    scale, expected = model.text_encoder.tower.logit_scale.exp() / 2, 0
    for group in (range(4), range(4, 6)):
        surprises = []
        for i in group:
            mass = {j: (scale * bags[j] @ clips[i]).exp().sum() for j in group}
            total = sum(mass.values())
            surprises += [-(mass[j] / total).log() for j in group if labels[i] == labels[j]]
        expected += len(group) / 6 * sum(surprises) / len(surprises)
    torch.testing.assert_close(losses_of(model, batch)['loss_bags'], expected)


def test_a_bag_is_drawn_in_whole_copies_and_a_sample_of_the_rest():
    head, words = small_model('maxi/demo').head, list('abcde')
    draws = [Counter(head.draw(words, seed)) for seed in range(40)]
    assert all(sorted(draw.values()) == [3, 3, 3, 3, 4] for draw in draws)
    assert {draw.most_common(1)[0][0] for draw in draws} == set(words)


def write_words(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, newline='')
    return str(folder)


def test_accumulation_leaves_the_gradient_as_it_is(demo_data, tmp_path):
    videos = (video.relative_to(demo_data / 'shapes/train') for video in demo_data.glob(TRAINED))
    words = {video.with_suffix('.txt'): f'{video}\nmove\nstay {video.stem}' for video in videos}
    options = dict(train_cfg__video_words=write_words(tmp_path / 'words', words))
    options |= dict(model__head__group=3, model__head__texts=4, optim_wrapper__clip_grad=None)
    for size in (7, 2):
        step = dict(train_cfg__total_batch=7, train_dataloader__batch_size=size)
        train_demo(demo_data, tmp_path / str(size), 'maxi', **step, **options)
    whole, in_parts = (first_moments(tmp_path / f'{size}/epoch_1.pth') for size in (7, 2))
    assert max(gradient.abs().max() for gradient in whole.values()) > 0.1
    torch.testing.assert_close(in_parts, whole, rtol=1e-3, atol=1e-4)


def test_it_trains_on_the_frozen_models_surest_answers_and_no_label(demo_data, tmp_path):
    frozen = small_checkpoint('clip/demo', tmp_path / 'clip.pth', data_root=str(demo_data))
    videos, predictor = sorted(demo_data.glob(TRAINED)), Predictor(frozen, fast=False)
    text = predictor.embed('ucf101')
    logits = [
        predictor.recognizer.score(clip.features(), text)[0]
        for clip in predictor.clips(map(Source, videos))
    ]
    surest = sorted(sorted(range(12), key=lambda video: -logits[video].max())[:10])
    words = {f'{name}.txt': f'{name.upper()}\nmove\nnot {name}\n' for name in text.names}
    options = dict(start_from=str(frozen), train_cfg__keep=10 / 12)
    options['train_cfg__class_words'] = write_words(tmp_path / 'words', words)
    trained = train_demo(demo_data, tmp_path / 'folder', 'maxi', **options).train_dataloader.dataset
    assert list(trained.videos) == [str(videos[video]) for video in surest]
    assert list(trained.labels) == [int(logits[video].argmax()) for video in surest]
    assert trained[0]['data_samples'].words == ('move', f'not {text.names[trained.labels[0]]}')

    listed = tmp_path / 'labelled.txt'
    listed.write_text(''.join(f'{video} {label}\n' for label, video in enumerate(videos)))
    options |= {f'{DATASET}labelled': True, f'{DATASET}ann_file': str(listed)}
    train_demo(demo_data, tmp_path / 'list', 'maxi', **options)
    assert_same_bits(tmp_path / 'list/epoch_1.pth', tmp_path / 'folder/epoch_1.pth')


@pytest.mark.parametrize(
    ('method', 'message'), [('vifi_clip', 'have no labels'), ('maxi', "matched with 'run'")]
)
def test_training_with_nothing_to_learn_is_refused(method, message, demo_data, tmp_path):
    options = {f'{DATASET}labelled': False, f'{DATASET}classes': ['run']}
    with pytest.raises(InputError, match=message):
        train_demo(demo_data, tmp_path, method, **options)


def test_unreadable_videos_are_left_out_and_a_resumed_run_keeps_its_matches(demo_data, tmp_path):
    data = shutil.copytree(demo_data, tmp_path / 'data')
    (broken := data / 'shapes/train/run/1.mp4').write_bytes(b'')
    train_demo(data, tmp_path / 'run', 'maxi', train_cfg__keep=1)
    matches = json.loads((tmp_path / 'run/matches.json').read_text())['matches']
    assert {each['video'] for each in matches} == set(map(str, {*data.glob(TRAINED)} - {broken}))
    shutil.copy(broken.with_stem('0'), broken)
    more = dict(train_cfg__keep=1, train_cfg__max_epochs=2, resume=True)
    assert len(train_demo(data, tmp_path / 'run', 'maxi', **more).train_dataloader.dataset) == 11


def test_words_are_found_as_the_authors_lay_them_out_and_as_editors_save_them(tmp_path):
    saved = '\ufeffstand,\r\n\r\n "ride a bike" \r\n'
    classes = write_words(tmp_path / 'classes', {'air drumming.txt': saved, 'Run.TXT': 'go'})
    with pytest.warns(UserWarning, match="no words for 'sit'"):
        bags = class_bags(classes, ['run', 'sit', 'AirDrumming'])
    assert bags == [('go',), (), ('stand', 'ride a bike')]

    texts = {'7/-x.y_1.txt': 'a', 'jump/0.txt': 'b', 'run/0.txt': 'c', 'run/1.txt': 'd'}
    videos = ['v/sit/-x.y_1.mp4', 'v/run/0.mp4', 'v/jump/0.avi', 'v/run/1.mp4', 'v/jump/1.mp4']
    with pytest.warns(UserWarning, match="no words for 'v/jump/1.mp4'"):
        bags = video_bags(write_words(tmp_path / 'videos', texts), videos)
    assert bags == [('a',), ('c',), ('b',), ('d',), ()]
    with pytest.raises(InputError, match='Give each a NAME'):
        video_bags(classes, videos)
