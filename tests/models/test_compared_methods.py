"""What X-CLIP, ActionCLIP, TC-CLIP, BDC-CLIP, A5, OST, Vita-CLIP and MAXI must all do."""

import json
import signal

import pytest
import torch
from mmaction.registry import MODELS
from mmengine.hooks import Hook
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from mmovar import Predictor
from mmovar.config.loading import load_config
from mmovar.config.recognizers import with_training_classes
from mmovar.errors import InputError
from tests.predicting import LABELS, command, predicted
from tests.runs import assert_same_bits, train_demo
from tests.tiny import losses_of, perturb, random_batch, small_checkpoint, small_model

CLIP = 124_323_841
# Without the token table, at 16 frames and with 26 training classes.
PARAMETERS = dict(
    x_clip=169_636_353,
    action_clip=143_277_569,
    tc_clip=127_479_561,
    bdc_clip=CLIP + 272_385 + 18_529 * 26,
    a5=CLIP + 3_200_000,
    ost=CLIP,
    vita_clip=CLIP + 35_527_680 + 9_984 * 16 + 4_096 * 26,
    maxi=CLIP,
)
each_method = pytest.mark.parametrize('method', PARAMETERS)


@each_method
def test_the_number_of_parameters(method):
    init_default_scope('mmaction')
    config = load_config(f'{method}/hmdb51_b2n', {'num_frames': 16, 'model.clip.deferred': True})
    with torch.device('meta'):
        model = MODELS.build(with_training_classes(config.model, lambda: list(map(str, range(26)))))
    sizes = [weight.numel() for name, weight in model.named_parameters() if 'token_emb' not in name]
    assert sum(sizes) == PARAMETERS[method]


@each_method
def test_recomputation_changes_no_gradient(method):
    gradients = []
    for recompute in (False, True):
        model = perturb(small_model(f'{method}/demo', model__recompute=recompute)).train()
        assert model.backbone.recompute == model.text_encoder.recompute == recompute
        model.parse_losses(losses_of(model, random_batch()))[0].backward()
        gradients.append([weight.grad for weight in model.parameters() if weight.requires_grad])
    torch.testing.assert_close(*gradients)


class Terminate(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == 2:
            signal.raise_signal(signal.SIGTERM)


@each_method
def test_resuming_is_exact(method, demo_data, tmp_path):
    dropout = dict(model__head__dropout=0.5) if method == 'bdc_clip' else {}
    train_demo(demo_data, tmp_path / 'unbroken', method, **dropout)
    with pytest.raises(SystemExit):
        train_demo(demo_data, tmp_path / 'stopped', method, [Terminate], **dropout)
    train_demo(demo_data, tmp_path / 'stopped', method, resume=True, **dropout)
    assert_same_bits(tmp_path / 'stopped/epoch_1.pth', tmp_path / 'unbroken/epoch_1.pth')


@each_method
def test_the_commands_take_its_checkpoint(method, demo_data, tmp_path, capsys):
    model = ['--model', small_checkpoint(f'{method}/hmdb51_b2n', tmp_path / 'model.pth')]
    folder, labels = demo_data / 'shapes/base', ['--labels', 'jump', 'run', 'sit']
    videos = sorted(folder.glob('*/*.mp4'))
    best = [each['predictions'][0]['label'] for each in predicted(capsys, *videos, *model, *labels)]
    right = sum(label == video.parent.name for label, video in zip(best, videos, strict=True))
    for _ in ('encoded', 'stored'):
        status, out, err = command(capsys, 'evaluate', folder, *model, '--json')
        assert status == 0, err
        assert json.loads(out)['trials'][0]['top1']['value'] == pytest.approx(right / 3)

    timeline = ['timeline', videos[0], *model, *labels, '--background', 'a wall', '--json']
    status, out, err = command(capsys, *timeline, '--threshold', 0)
    assert status == 0 and json.loads(out)['segments'], err

    status, _, err = command(capsys, 'export', *model, '-o', tmp_path / 'model.onnx')
    exports = method in ('a5', 'maxi', 'vita_clip')
    assert status == 0 if exports else 'one fixed embedding for each label' in err


@each_method
def test_a_labels_independent_score_ignores_the_others(method, demo_data, tmp_path):
    predictor = Predictor(small_checkpoint(f'{method}/demo', tmp_path / 'model.pth'))
    video = demo_data / 'shapes/base/run/0.mp4'
    alone, among = (predictor.predict(video, k).independent for k in (LABELS[:1], LABELS))
    assert alone[LABELS[0]] == pytest.approx(among[LABELS[0]], abs=1e-5, rel=1e-4)


def test_bdc_clips_three_rates_and_its_decay_of_everything():
    model = small_model('bdc_clip/k400_zs')
    wrapper = build_optim_wrapper(model, load_config('bdc_clip/k400_zs').optim_wrapper)
    groups = {
        weight: group for group in wrapper.optimizer.param_groups for weight in group['params']
    }
    (classifier,) = model.head.classifier.values()
    weights = (
        model.backbone.tower.proj,
        model.neck.logit_scale,
        model.neck.key.weight,
        classifier.bias,
    )
    assert [groups[weight]['lr'] for weight in weights] == [4e-6, 4e-6, 4e-4, 2e-4]
    assert {group['weight_decay'] for group in groups.values()} == {0.001}


def test_parts_that_lack_what_they_read_are_refused():
    with pytest.raises(InputError, match='this backbone makes none'):
        small_model('x_clip/demo', model__backbone__type='mmovar.CLIPBackbone').test_step(
            random_batch()
        )
    with pytest.raises(InputError, match="a neck doesn't take"):
        small_model('simva/demo', model__text_encoder__type='mmovar.XCLIPTextEncoder')
    with pytest.raises(InputError, match='words=True'):
        small_model('bdc_clip/demo', model__text_encoder__words=False).test_step(random_batch())
