"""MMAction2's inference functions give the scores that ``Predictor`` gives."""

import sys
from argparse import Namespace

import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.apis.inferencers import MMAction2Inferencer
from mmengine.config import Config
from PIL import Image

from mmovar import Predictor, config_path
from mmovar.catalog import get_benchmark
from mmovar.errors import InputError, WeightsError
from tests.predicting import blotches
from tests.runs import run, weights
from tests.tiny import CLIP, small_checkpoint, small_config

NAME, LABELS = 'vifi_clip/k400_zs', ['wave', 'sit down', 'jump']


@pytest.fixture
def config(tmp_path):
    small_config(NAME).dump(tmp_path / 'small.py')
    return str(tmp_path / 'small.py')


@pytest.fixture
def label_file(tmp_path):
    (tmp_path / 'labels.txt').write_text('\n'.join(LABELS))
    return tmp_path / 'labels.txt'


def predicted(checkpoint, video):
    scores = dict(Predictor(checkpoint, device='cpu').predict(video, LABELS).ranking)
    return pytest.approx([scores[label] for label in LABELS], abs=1e-5)


def as_the_demo_does(config, checkpoint, video, label, source='video'):
    """The wheel lacks the demos, which name each score by a line of ``args.label``."""
    args = Namespace(config=config, checkpoint=str(checkpoint), label=str(label), **{source: video})
    model = init_recognizer(Config.fromfile(args.config), args.checkpoint, device='cpu')
    return inference_recognizer(model, str(video)).pred_score.tolist()


@pytest.mark.parametrize('form', ['video', 'rawframes', 'array'])
def test_the_inferencers_label_file_is_the_vocabulary(form, config, vifi, clip, label_file):
    folder = label_file.with_name('frames')
    folder.mkdir()
    for number, frame in enumerate(frames := blotches(12), 1):
        Image.fromarray(frame).save(folder / f'img_{number:05}.jpg')
    video = dict(video=str(clip), rawframes=str(folder), array=frames)[form]
    inferencer = MMAction2Inferencer(config, str(vifi), 'cpu', str(label_file), form)
    assert inferencer(video)['predictions'][0]['rec_scores'][0] == predicted(vifi, video)


def test_without_one_it_has_the_configs_classes(config, vifi, clip):
    (scores,) = MMAction2Inferencer(config, str(vifi), 'cpu')(str(clip))['predictions']
    model = init_recognizer(config, str(vifi), 'cpu')
    assert scores['rec_scores'] == [inference_recognizer(model, str(clip)).pred_score.tolist()]


@pytest.mark.parametrize(
    'text', ['wave\nsit down\njump', '\ufeff1 wave\r\n2 sit down\r\n3 jump\r\n\r\n']
)
def test_so_is_the_demos_label_file(text, config, vifi, clip, label_file):
    label_file.write_text(text)
    assert as_the_demo_does(config, vifi, clip, label_file) == predicted(vifi, clip)


@pytest.mark.parametrize('source', ['video_path', 'camera_id'])
def test_and_that_of_the_demos_for_long_videos_and_webcams(source, config, vifi, clip, label_file):
    assert as_the_demo_does(config, vifi, clip, label_file, source) == predicted(vifi, clip)


@pytest.mark.parametrize('text', ['id,name\n0,wave\n1,jump', 'wave\n\njump', '1 wave\n0 jump'])
def test_labels_that_are_not_in_the_order_of_the_lines_are_refused(text, config, vifi, label_file):
    label_file.write_text(text)
    with pytest.raises(InputError, match='one name on each line'):
        MMAction2Inferencer(config, str(vifi), 'cpu', str(label_file))


def test_a_benchmarks_label_file_keeps_its_descriptions(clip, label_file, tmp_path):
    small_config(name := 'froster/hmdb51_b2n').dump(config := tmp_path / 'froster.py')
    file = small_checkpoint(name, tmp_path / 'froster.pth')
    assert as_the_demo_does(str(config), file, clip, label_file) == predicted(file, clip)
    label_file.write_text('\n'.join(names := get_benchmark('hmdb51').classes))
    ranking = Predictor(file, device='cpu').predict(clip, 'hmdb51', top_k=len(names)).ranking
    scores = sorted(as_the_demo_does(str(config), file, clip, label_file), reverse=True)
    assert scores == pytest.approx([score for _, score in ranking], abs=1e-6)


def test_a_checkpoint_brings_its_normalisation_and_may_be_slim(config, clip, label_file, tmp_path):
    own = dict(model__data_preprocessor=dict(mean=[0, 50, 100], std=[9, 9, 9]))
    file = small_checkpoint(NAME, tmp_path / 'model.safetensors', **own)
    assert as_the_demo_does(config, file, clip, label_file) == predicted(file, clip)
    other = small_config(NAME, model__data_preprocessor=dict(mean=[1, 1, 1]))
    with pytest.raises(InputError, match=r'other settings: model\.data_preprocessor\.mean'):
        init_recognizer(other, str(file), 'cpu')


@pytest.mark.parametrize('load', [init_recognizer, MMAction2Inferencer])
def test_a_damaged_checkpoint_is_refused(load, config, vifi, tmp_path):
    content = bytearray(vifi.read_bytes())
    content[len(content) // 2] ^= 1
    (file := tmp_path / 'damaged.pth').write_bytes(content)
    with pytest.raises(WeightsError, match='damaged'):
        load(config, str(file), 'cpu')


def test_a_stock_recognizer_opens_a_file_in_pytorchs_first_format(tmp_path):
    config = Config.fromfile(config_path('interop/clip_in_stock_recognizer.py'))
    config.model.backbone.clip, config.model.cls_head.in_channels = CLIP, 8
    state = init_recognizer(config, None, 'cpu').state_dict()
    torch.save(state, file := tmp_path / 'zoo.pth', _use_new_zipfile_serialization=False)
    torch.testing.assert_close(init_recognizer(config, str(file), 'cpu').state_dict(), state)


def test_a_config_without_our_hook_takes_plain_files_and_checks_ours(vifi, clip, label_file):
    config = small_config(NAME)
    del config.default_hooks['checkpoint']
    config.dump(path := str(label_file.with_name('plain.py')))
    torch.save(dict(state_dict=weights(vifi)), file := str(label_file.with_name('plain.pth')))
    assert as_the_demo_does(path, file, clip, label_file) == predicted(vifi, clip)
    (result,) = MMAction2Inferencer(path, file, 'cpu', str(label_file))(str(clip))['predictions']
    assert result['rec_scores'][0] == predicted(vifi, clip)
    config.model.data_preprocessor = dict(mean=[1, 1, 1])
    with pytest.raises(InputError, match='other settings'):
        init_recognizer(config, str(vifi), 'cpu')


def test_the_inferencer_runs_frozen_clip_but_no_untrained_model(vifi, clip, label_file):
    small_config('clip/zs').dump(frozen := label_file.with_name('frozen.py'))
    inferencer = MMAction2Inferencer(str(frozen), device='cpu', label_file=str(label_file))
    assert len(inferencer(str(clip))['predictions'][0]['rec_scores'][0]) == len(LABELS)
    with pytest.raises(WeightsError, match='must be trained'):
        MMAction2Inferencer(small_config(NAME, model__clip__weights=str(vifi)), device='cpu')


def test_mmovar_may_come_in_through_the_config_alone(config, vifi, clip, label_file):
    code = (
        'import sys; from mmaction.apis.inferencers import MMAction2Inferencer\n'
        'assert "mmovar" not in sys.modules\n'
        'inferencer = MMAction2Inferencer(*sys.argv[1:3], "cpu", sys.argv[3])\n'
        'print(*inferencer(sys.argv[4])["predictions"][0]["rec_scores"][0])'
    )
    printed = run(sys.executable, '-c', code, config, vifi, label_file, clip).splitlines()[-1]
    assert [float(score) for score in printed.split()] == predicted(vifi, clip)
