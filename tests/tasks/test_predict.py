import csv
import io
import json
import os
import pickle
import shutil
import subprocess
import sys

import av
import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import mmovar
from mmovar.catalog import build_vocabulary
from mmovar.catalog.limits import MAX_CLASSES
from mmovar.catalog.prompts.templates import spell_out
from mmovar.encoding.labels import vocabulary_for
from mmovar.encoding.streams import map_ahead
from mmovar.errors import InputError
from mmovar.video import VideoError, read_frames, write_video
from tests.hub import OPENAI_CLIP, serve
from tests.predicting import LABELS, blotches, command, predicted, rewritten
from tests.tiny import ARCHITECTURE, small_checkpoint, small_config, write_class_folders


@pytest.mark.parametrize(
    ('name', 'crop', 'views'),
    [('simva/k400_zs', 'CenterCrop', 1), ('mlkd_clip/k400_b2n', 'ThreeCrop', 9)],
)
def test_scores_are_those_of_testing(name, crop, views, tmp_path, capsys):
    videos = write_class_folders(tmp_path / 'videos', sorted(LABELS), 1)
    descriptions = tmp_path / 'descriptions.json'
    descriptions.write_text(json.dumps({label: f'One sees {label}.' for label in LABELS}))
    dataset = small_config(name).test_dataloader.dataset
    dataset.pipeline[0].short_side, dataset.pipeline[1].type = 16, crop
    own = dict(
        _delete_=True,
        type='mmovar.OpenVocabDataset',
        data_root=str(videos),
        pipeline=dataset.pipeline,
        prompts=dict(preset=dataset.prompts, descriptions=str(descriptions)),
        test_mode=True,
    )
    checkpoint = small_checkpoint(name, tmp_path / 'model.pth', test_dataloader__dataset=own)
    small_config(name, test_dataloader__dataset=own).dump(tmp_path / 'config.py')
    slim, dump = tmp_path / 'slim.safetensors', tmp_path / 'dump.pkl'
    assert command(capsys, 'export', '--checkpoint', checkpoint, '-o', slim)[0] == 0
    flags = ['--dump', dump, '--work-dir', tmp_path]
    status, _, err = command(capsys, 'test', tmp_path / 'config.py', slim, *flags)
    assert status == 0, err
    tested = {record['filename']: record for record in pickle.loads(dump.read_bytes())}

    for model in (checkpoint, slim):
        flags = ['--checkpoint', model, '--descriptions', descriptions, '--batch-size', 2]
        lines = predicted(capsys, videos, '--labels', *LABELS, *flags)
        assert [line['video'] for line in lines] == list(tested)
        for line in lines:
            record = tested[line['video']]
            assert len(record['view_logits']) == views
            expected = dict(zip(sorted(LABELS), record['pred_score'].tolist(), strict=True))
            scores = {each['label']: each['score'] for each in line['predictions']}
            assert scores == pytest.approx(expected, abs=1e-6)
            assert list(scores) == sorted(expected, key=expected.get, reverse=True)


def test_a_bad_file_costs_only_its_own_line(simva, clip, tmp_path, capsys):
    (tmp_path / 'empty.mp4').touch()
    videos = [clip, tmp_path / 'empty.mp4', tmp_path / 'missing.mp4', clip]
    flags = ['--labels', 'HMDB-51', '--checkpoint', simva, '--json', '--batch-size', 2]
    status, out, err = command(capsys, 'predict', *videos, *flags)
    first, empty, missing, last = map(json.loads, out.splitlines())
    assert status == 1
    assert '2 of 4' in err
    assert first == last
    assert len(first['predictions']) == 5
    assert missing == dict(video=str(videos[2]), error='no such file.')
    assert 'empty' in empty['error']


def test_users_text_stays_text(simva, clip, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, '=1+1.mp4')
    labels = ['@SUM(A1)', '[bold]a, "b" :smile:', 'x;+1', 'tanzen ü', '\x1b[2Jwipe']
    flags = ['predict', '=1+1.mp4', '--checkpoint', simva, '--labels', *labels]
    assert command(capsys, *flags, '--csv', 'out.csv')[:2] == (0, '')
    text = (tmp_path / 'out.csv').read_text('utf-8-sig')
    assert command(capsys, *flags, '--csv')[1] == text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row['video'] for row in rows} == {"'=1+1.mp4"}
    safe = {"'@SUM(A1)", labels[1], "x;'+1", labels[3], r'\x1b[2Jwipe'}
    assert {row['label'] for row in rows} == safe
    assert sum(float(row['score']) for row in rows) == pytest.approx(1)

    bars = command(capsys, *flags)[1]
    assert labels[1] in bars
    assert '█' in bars
    assert '\x1b' not in bars
    (line,) = predicted(capsys, *flags[1:])
    assert {each['label'] for each in line['predictions']} == set(labels)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--labels', 'run, jump'], 'would be a single label'),
        (['--labels', 'labels.txt'], 'Use --labels-file'),
        (['--labels', 'run', 'other.MP4'], 'Put videos before'),
        (['--labels', 'run', 'run'], 'named twice'),
        (['--labels', 'run', ' '], 'needs a name'),
        (['--labels', 'run', 'a' * 10_001], '10,000 characters'),
        (['--labels', *map(str, range(MAX_CLASSES + 1))], 'at most 100,000'),
        (['--labels-file', 'missing.txt'], 'no such label file'),
        (['--labels', 'a', 'b', '--descriptions', 'missing.json'], 'missing.json'),
        (['--labels', 'a', 'b', '--device', 'abacus'], "device 'abacus'"),
        (['--labels', 'a', 'b', '--shortlist', '99'], 'Give a share'),
        (['--labels', 'a', 'b', '--clip', 'openai'], 'brings its own CLIP'),
        (['--labels', 'a', 'b', '--csv', '.'], 'exists'),
        (['--labels', 'a', 'b', '--csv', f'{__file__}/out.csv'], "can't be written"),
        (['.', '--labels', 'a', 'b'], 'holds no videos'),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, simva, clip, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = command(capsys, 'predict', clip, *arguments, '--checkpoint', simva)
    assert (status, out, err.count('\n')) == (1, '', 1)
    assert message in err


def test_a_cut_video_gets_a_warning(simva, tmp_path, capsys):
    path = tmp_path / 'cut.mkv'
    with av.open(path, 'w') as container:
        stream = container.add_stream('mpeg4', 10, width=32, height=24)
        for picture in blotches(60):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
    path.write_bytes(path.read_bytes()[:-3000])
    status, _, err = command(capsys, 'predict', path, '--labels', 'run', '--checkpoint', simva)
    (cut,) = err.splitlines()
    assert status == 0
    assert cut.startswith(f'warning: {path}: the file is cut short')


def test_predictor_takes_frames_and_new_labels(simva, tmp_path):
    path = tmp_path / 'clip.mp4'
    write_video(path, np.pad(blotches(shape=(2, 3)), ((0, 0), (1, 1), (0, 0), (0, 0))), 10)
    predictor, frames = mmovar.Predictor(simva), read_frames(path, range(8))
    from_file = predictor.predict(path, LABELS)
    assert (from_file.video, from_file.ranking[0]) == (
        str(path),
        (from_file.label, from_file.score),
    )
    for video in (frames, list(frames)):
        from_frames = predictor.predict(video, LABELS[::-1])
        assert from_frames.video is None
        assert dict(from_frames.ranking) == pytest.approx(dict(from_file.ranking))
    assert predictor.predict(frames, ['dive', 'wave'], top_k=1).label in ('dive', 'wave')

    with pytest.raises(VideoError, match='no such file'):
        predictor.predict(tmp_path / 'missing.mp4', LABELS)
    for video in (frames / 255, frames[0], [frames[0], frames[0, 1:]], []):
        with pytest.raises(InputError, match='uint8 RGB'):
            predictor.predict(video, LABELS)
    with pytest.raises(InputError, match='list of videos'):
        predictor.predict_many(str(path), LABELS)


def test_a_pipeline_of_mmaction2s_runs_on_files_and_frames(simva, clip, tmp_path):
    pipeline = [
        dict(type='DecordInit'),
        dict(type='SampleFrames', clip_len=4, frame_interval=2, num_clips=2, test_mode=True),
        dict(type='DecordDecode'),
        dict(type='Resize', scale=(-1, 16)),
        dict(type='CenterCrop', crop_size=16),
        dict(type='FormatShape', input_format='NCTHW'),
        dict(type='PackActionInputs'),
    ]
    stock = rewritten(simva, tmp_path / 'stock.pth', lambda d: d.update(test_pipeline=pipeline))
    videos = [clip, read_frames(clip, range(12)), tmp_path]
    from_file, from_frames, folder = mmovar.Predictor(stock).predict_many(videos, LABELS)
    assert dict(from_file.ranking) == pytest.approx(dict(from_frames.ranking), abs=1e-3)
    assert 'a folder' in folder.cause


def test_a_shortlist_ranks_the_other_labels_last(simva, mlkd, clip):
    full = dict(mmovar.Predictor(simva).predict(clip, 'hmdb51').ranking)
    short = mmovar.Predictor(simva, shortlist=0.01).predict(clip, 'hmdb51').ranking
    share = sum(full[label] for label, _ in short[:8])
    assert dict(short[:8]) == pytest.approx({label: full[label] / share for label, _ in short[:8]})
    with pytest.raises(InputError, match='SimVA checkpoint'):
        mmovar.Predictor(mlkd, shortlist=0.9)


@pytest.mark.parametrize(
    ('stored', 'descriptions', 'expected'),
    [
        (None, None, ('brush hair',)),
        ('photo', None, ('a photo of a brush hair.',)),
        ('described', None, ('brush hair',)),
        ('froster', None, ('brush hair',)),
        (dict(descriptions='/no/such/file.json'), None, ('brush hair',)),
        (dict(templates=['I {name}'], split_names=False), None, ('I brush_hair',)),
        (dict(descriptions='/no/such/file.json'), 'A comb.', ('brush hair: A comb.',)),
        ('photo', 'A comb.', ('brush hair: A comb.',)),
    ],
)
def test_labels_go_into_the_checkpoints_prompts(stored, descriptions, expected):
    given = descriptions and {'Brush hair': descriptions}
    vocabulary = vocabulary_for(['brush_hair'], spell_out(stored), given)
    assert (vocabulary.names, vocabulary.class_prompts()) == (('brush_hair',), (expected,))


def test_a_benchmark_brings_its_descriptions():
    stored = dict(preset='froster', descriptions='/no/such/file.json')
    assert vocabulary_for('ssv2', spell_out(stored), None) == build_vocabulary('ssv2', 'froster')


@pytest.mark.parametrize('source', ['download', 'file', 'folder'])
def test_without_a_checkpoint_it_is_clip(source, tmp_path, capsys, monkeypatch):
    torch.manual_seed(1)
    model = open_clip.CLIP(**ARCHITECTURE).eval()
    weights = tmp_path / 'open_clip_model.safetensors'
    save_file(model.state_dict(), weights)
    (tmp_path / 'open_clip_config.json').write_text(json.dumps(dict(model_cfg=ARCHITECTURE)))
    tiny = {'download': 'ViT-B-16-quickgelu', 'file': 'ViT-S-32'}.get(source)
    monkeypatch.setattr(open_clip, 'get_model_config', {tiny: ARCHITECTURE}.get)
    serve(monkeypatch, {OPENAI_CLIP: tmp_path})
    flags = dict(file=['--clip', weights, '--clip-architecture', tiny], folder=['--clip', tmp_path])
    still = tmp_path / 'still.mp4'
    write_video(still, np.full((2, 18, 18, 3), 200, np.uint8), 10)
    (line,) = predicted(capsys, still, '--labels', 'run', 'sit', *flags.get(source, []))

    colour = torch.from_numpy(read_frames(still, [0])[0, 0, 0]) / 255
    mean, std = map(torch.tensor, (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD))
    image = ((colour - mean) / std).view(1, 3, 1, 1).expand(1, 3, 16, 16)
    logits, _ = model.get_logits(image, open_clip.tokenize(['a photo of run.', 'a photo of sit.']))
    expected = dict(zip(['run', 'sit'], logits[0].softmax(0).tolist(), strict=True))
    scores = {each['label']: each['score'] for each in line['predictions']}
    assert scores == pytest.approx(expected, abs=1e-5)


def test_a_failed_download_points_to_local_weights(clip, capsys, monkeypatch):
    monkeypatch.setattr(open_clip, 'get_model_config', lambda name: ARCHITECTURE)
    serve(monkeypatch, {})
    status, out, err = command(capsys, 'predict', clip, '--labels', *LABELS)
    assert (status, out, err.count('\n')) == (1, '', 1)
    assert 'could not be downloaded' in err
    assert '--model' in err


def test_decoding_stays_a_few_videos_ahead(monkeypatch):
    monkeypatch.setattr(os, 'cpu_count', lambda: 2)
    source = iter(range(100))
    assert next(map_ahead(str, source, ahead=1)) == '0'
    assert next(source) == 4


def test_help_imports_no_torch():
    script = (
        'import contextlib, sys, mmovar.cli\n'
        "for name in ('predict', 'timeline', 'explain', 'export'):\n"
        '    with contextlib.suppress(SystemExit):\n'
        "        mmovar.cli.main([name, '--help'])\n"
        "sys.exit('torch' in sys.modules)"
    )
    out = subprocess.run([sys.executable, '-c', script], capture_output=True, check=True).stdout
    assert out.count(b'usage: mmovar') == 4


def test_folders_of_frames_and_segments_are_videos(simva, tmp_path, capsys):
    path, folder = tmp_path / 'whole.mp4', tmp_path / 'found' / 'frames'
    write_video(path, blotches(12), 10)
    folder.mkdir(parents=True)
    for number, picture in enumerate(read_frames(path, range(4, 12)), start=4):
        Image.fromarray(picture).save(folder / f'{number}.png')
    videos = [folder.parent, folder, f'{path}#t=0.4,1.2', f'{folder}#t=0,0.1']
    lines = predicted(capsys, *videos, '--model', simva, '--labels', *LABELS)
    found, named, segment, _ = lines
    assert [line['video'] for line in lines] == list(map(str, [folder, *videos[1:]]))
    assert found == named
    assert segment['independent'] == pytest.approx(named['independent'], abs=0.02)


def test_a_picture_scores_as_a_video_that_shows_only_it(simva, tmp_path, capsys):
    (frame,) = frames = blotches(1)
    Image.fromarray(frame).save(tmp_path / 'still.png')
    (found,) = predicted(capsys, tmp_path / 'still.png', '--model', simva, '--labels', *LABELS)
    expected = mmovar.Predictor(simva).predict(frames.repeat(9, axis=0), LABELS).ranking
    assert {it['label']: it['score'] for it in found['predictions']} == pytest.approx(
        dict(expected)
    )
