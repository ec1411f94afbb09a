import json

import pytest
import torch
from mmengine.registry import init_default_scope
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmovar.cli import main
from mmovar.config.loading import load_config
from mmovar.layers import count_multiply_adds
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.necks import SimilarityVolumeNeck
from mmovar.research.profiling.counting import count
from mmovar.research.profiling.estimates import clips_that_fit, estimate
from mmovar.research.profiling.gauges import peak_memory
from mmovar.research.profiling.measuring import Measurement, measure
from mmovar.research.profiling.parts import PartTracker, increments
from mmovar.research.profiling.workloads import make_workload
from tests.tiny import as_arguments, small_checkpoint, small_config, small_sizes

CPU = torch.device('cpu')


@pytest.fixture
def video(demo_data):
    init_default_scope('mmaction')
    return demo_data / 'shapes/base/jump/0.mp4'


def test_full_size_counts_match_the_paper_and_the_vit_written_out(video):
    config = load_config('simva/hmdb51_b2n', {'model.backbone.patches': 'tokens'})
    counts = count(make_workload(config, False, video, None))
    assert (counts.frames, counts.classes, counts.volumes) == (16, 51, 51)
    assert round(sum(counts.parameters.values()) / 1e6, 1) == 124.6
    assert counts.parameters['aggregator'] == 308_565
    block = 197 * 12 * 768**2 + 2 * 197**2 * 768
    frame = 196 * 768**2 + 12 * block + 197 * 768 * 512
    assert counts.multiply_adds['image_encoder'] == 16 * frame


@pytest.mark.parametrize(
    ('training', 'options', 'volumes'),
    [
        (True, {}, 3),
        (False, {}, 300),
        (False, {'model.neck.shortlist': dict(type='mmovar.AdaptiveShortlist', cap=9)}, 9),
    ],
)
def test_the_aggregator_counts_only_the_classes_it_scores(video, training, options, volumes):
    workload = make_workload(small_config('simva/k400_zs', **options), training, video, 300)
    counts, aggregator = count(workload), workload.build_model().neck.aggregator
    assert (counts.classes, counts.volumes) == (300, volumes)
    expected = count_multiply_adds(aggregator, volumes, 4, (4, 4)) + volumes * 4 * 16 * 8
    assert counts.multiply_adds['aggregator'] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    'method', ['a5', 'action_clip', 'ost', 'x_clip', 'tc_clip', 'bdc_clip', 'vita_clip', 'maxi']
)
def test_the_compared_methods_can_be_counted_and_timed(video, method):
    for training in (False, True):
        workload = make_workload(small_config(f'{method}/hmdb51_b2n'), training, video, 3)
        assert count(workload).multiply_adds['image_encoder'] > 0
        assert measure(workload, CPU, 2, 1).peak_bytes['image_encoder'] > 0


@pytest.mark.parametrize('method', ['vifi_clip', 'open_vclip', 'simva_mlkd'])
def test_a_backward_pass_counts_towards_its_own_part(video, method):
    config = small_config(f'{method}/hmdb51_b2n', model__recompute=False)
    workload = make_workload(config, True, video, 3)
    model, flops = workload.build_model(), FlopCounterMode(display=False)
    tracker = PartTracker(model)
    data = model.data_preprocessor(workload.batch(workload.decode(), 1))
    with sdpa_kernel(SDPBackend.MATH), flops:
        with tracker.reading(increments(flops.get_total_flops)) as forward:
            loss, _ = model.parse_losses(model(**data, mode='loss'))
        with tracker.reading(increments(flops.get_total_flops)) as backward:
            loss.backward()
    # A product's two gradients cost twice the product. Open-VCLIP then runs both passes again.
    ratio = sum(backward['image_encoder']) / sum(forward['image_encoder'])
    assert ratio == pytest.approx(5 if method == 'open_vclip' else 2, rel=0.1)
    if method != 'open_vclip':
        assert sum(backward['text_encoder']) == pytest.approx(
            2 * sum(forward['text_encoder']), rel=0.02
        )


def test_the_memory_gauge_counts_storage_once_and_forgets_what_is_freed():
    with peak_memory(CPU) as gauge:
        kept = torch.zeros(1000)
        kept[:10].add_(1)
        torch.zeros(500, dtype=torch.float64)
        torch.zeros(10)
        assert (gauge(), gauge()) == (8000, 4000)


def test_memory_for_a_larger_batch_is_as_extrapolated(video):
    workload = make_workload(small_config('vifi_clip/hmdb51_b2n'), True, video, 3)
    one, six = (measure(workload, CPU, clips, 1) for clips in (1, 6))
    growth = six.peak_bytes['image_encoder'] - one.peak_bytes['image_encoder']
    assert growth == pytest.approx(5 * one.bytes_per_clip['image_encoder'], rel=0.1)
    assert growth > 0
    weights = list(workload.build_model().parameters())
    # Each trained weight has a gradient and Adam's two moments.
    held = sum(weight.nbytes * (4 if weight.requires_grad else 1) for weight in weights)
    assert one.peak_bytes['input'] == pytest.approx(held, rel=0.05)


def test_estimates_follow_the_schedule_and_the_first_part_to_fill_the_device(video):
    measured = Measurement(
        batch_size=4,
        precision='float32',
        clips_per_second=1.0,
        decoding_seconds=16.0,
        seconds=dict(image_encoder=2.0, optimizer=2.0),
        peak_bytes=dict(image_encoder=500, aggregator=600, optimizer=700),
        bytes_per_clip=dict(image_encoder=100, aggregator=10, optimizer=0),
    )
    assert [clips_that_fit(measured, memory) for memory in (1000, 10)] == [7, 0]
    workload = make_workload(load_config('simva/hmdb51_b2n'), True, video, None)
    on_cpu, on_gpu = (estimate(workload, measured, 1, 1000, gpu) for gpu in (False, True))
    # 12 epochs of 13 steps of 32 clips, and 8 workers.
    assert on_cpu.training_videos == 26 * 16
    assert on_cpu.training_seconds == pytest.approx(12 * 13 * (32 * (0.5 + 16) + 2))
    assert on_gpu.training_seconds == pytest.approx(12 * 13 * 32 * 16 / 8)


def test_json_reports_each_pass_and_part_without_weights_or_data(capsys):
    options = small_sizes('simva_mlkd/hmdb51_b2n') | {'model.clip.weights': 'openai'}
    flags = ['--json', '--repeats', '1', '--classes', '4', '--batch-size', '2', '--device', 'cpu']
    assert main(['benchmark', 'SimVA-MLKD', *flags, *as_arguments(options)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report['format'] == 1
    assert "SimVA's paper" in report['paper']['source']
    inference, training = report['results']
    shared = {'input', 'image_encoder', 'text_encoder', 'aggregator', 'other'}
    for figure in ('seconds', 'peak_bytes'):
        assert set(inference['measured'][figure]) == shared
        assert set(training['measured'][figure]) == shared | {'distiller', 'optimizer'}
    assert (
        'distiller' in training['counts']['parameters'].keys() - inference['counts']['parameters']
    )
    assert training['estimates']['clips_that_fit'] < inference['estimates']['clips_that_fit']


def test_tables_label_estimates_and_the_papers_rows_and_use_a_configs_data(demo_data, capsys):
    options = small_sizes('froster/demo') | {'data_root': demo_data}
    flags = ['--repeats', '1', '--video', str(demo_data / 'shapes/base/run/0.mp4')]
    assert main(['benchmark', 'froster/demo', *flags, *as_arguments(options)]) == 0
    text = ' '.join(capsys.readouterr().out.split())
    assert 'froster/demo, training: 4 frames, 3 classes' in text
    assert 'Estimates for this device' in text
    assert 'the whole run, on 12 videos' in text
    assert 'SimVA (paper) 124.6 315 29' in text


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('nothing', 'There is no config'),
        ('clip --classes 0', '--classes is 0'),
        ('clip --batch-size 0', '--batch-size is 0'),
        ('clip --repeats -1', '--repeats is -1'),
        ('clip --device cuda:99', "can't compute on"),
        ('clip --passes training --video x.mp4', 'has no training'),
        ('clip --video missing.mp4', 'missing.mp4'),
        ('simva/custom --video x.mp4', 'with --classes'),
        ('_base_/runtime', "none of mmovar's recognizers"),
    ],
)
def test_bad_arguments_get_a_message(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(['benchmark', *arguments.split()]) == 1
    assert message in capsys.readouterr().err


def test_the_necks_tensors_do_not_grow_with_the_vocabulary():
    neck = SimilarityVolumeNeck(8, channels=2, heads=1, depth=0).eval()
    video = VideoFeatures(torch.randn(1, 4, 8), torch.randn(1, 4, 14, 14, 8))

    def peak(labels):
        text = TextFeatures(torch.randn(labels, 8), torch.tensor(1.0))
        with torch.no_grad(), peak_memory(CPU) as gauge:
            neck(video, text)
            return gauge()

    assert peak(10_000) < 1.2 * peak(1000)


def test_a_model_brings_its_own_encoders(tmp_path, capsys):
    path = small_checkpoint('vifi_clip/demo', tmp_path / 'small.pth')
    command = 'benchmark clip --passes inference --repeats 0 --json --cfg-options image_size=16'
    assert main([*command.split(), '--model', str(path)]) == 0
    (result,) = json.loads(capsys.readouterr().out)['results']
    assert 0 < sum(result['counts']['parameters'].values()) < 1e5
