import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from mmovar.video import write_video
from tests.predicting import LABELS, blotches, command, predictor_of, rewritten
from tests.scenes import flashing

EXAMPLE = Path(__file__).parents[2] / 'examples' / 'onnx_scores.py'
WITHOUT = "import sys; sys.modules.update(dict.fromkeys(['torch', 'mmovar', 'cv2', 'PIL']))"


def example(graph, video):
    program = f'{WITHOUT}\n{EXAMPLE.read_text()}'
    out = subprocess.check_output([sys.executable, '-c', program, graph, video])
    return list(map(json.loads, out.splitlines()))


@pytest.mark.parametrize(
    'view',
    [
        dict(type='mmovar.Letterbox', crop_size=16),
        dict(type='CenterCrop', crop_size=16),
        dict(type='Resize', scale=[16, 16], keep_ratio=False),
        dict(type='mmovar.Scale', size=16, interpolation='bilinear', keep_ratio=False),
        dict(type='mmovar.Scale', size=16),
    ],
)
def test_the_example_gives_a_classifiers_scores(view, vifi, tmp_path, capsys):
    def one_view(description):
        load, _, *rest = description['test_pipeline']
        load = dict(load, num_clips=1, stride=2 if 'Crop' in view['type'] else None)
        load['short_side'] = None if 'Scale' in view['type'] else 24
        centre = [dict(type='CenterCrop', crop_size=16)] * ('Scale' in view['type'])
        description['test_pipeline'] = [load, view, *centre, *rest]

    checkpoint, graph = rewritten(vifi, tmp_path / 'a.pth', one_view), tmp_path / 'a.onnx'
    assert (
        command(capsys, 'export', '--model', checkpoint, '--labels', *LABELS, '-o', graph)[0] == 0
    )
    assert not graph.with_suffix('.json').exists()
    for shape in ((9, 16), (4, 3), (2, 3)):
        write_video(video := tmp_path / f'{shape}.mp4', blotches(19, shape=shape), 30)
        ours, (theirs,) = predictor_of(checkpoint).predict(video, LABELS), example(graph, video)
        assert theirs['scores'] == pytest.approx(ours.independent, abs=0.005)
        assert theirs['probabilities'] == pytest.approx(dict(ours.ranking), abs=0.005)
    frames = blotches(1, shape=(45, 80)).repeat(4, 0)
    scores, _ = onnxruntime.InferenceSession(graph).run(None, dict(frames=frames))
    ours = predictor_of(checkpoint).predict(frames, LABELS).independent
    assert scores == pytest.approx([ours[label] for label in LABELS], abs=0.02)


@pytest.mark.filterwarnings('ignore:.*(scene unlike|without the fit)')
def test_the_example_gives_a_detectors_scores_and_events(detector, tmp_path, capsys):
    graph, labels = tmp_path / 'a.onnx', ['flash', 'wave a flag']
    assert (
        command(capsys, 'export', '--model', detector[1], '--labels', *labels, '-o', graph)[0] == 0
    )
    write_video(other := tmp_path / 'other.mp4', blotches(30), 5)
    for video in (flashing(tmp_path / 'a.mp4', [3, 9], 12, seed=99), other):
        timeline = predictor_of(detector[1]).timeline(video, labels, one_shot=True)
        lines = example(graph, video)
        for label in labels:
            theirs = [line['scores'][label] for line in lines]
            np.testing.assert_allclose(theirs, timeline.scores[label], atol=0.03)
        assert timeline.segments or video == other
        for line in lines:
            now = (it.label for it in timeline.segments if it.start <= line['time'] < it.end)
            assert line['events'] == sorted(now)
