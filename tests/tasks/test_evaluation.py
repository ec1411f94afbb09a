import json
import shutil
from html.parser import HTMLParser

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mmovar
from mmovar.encoding.preprocessing import Preprocessor
from mmovar.tasks.evaluate import previews
from mmovar.tasks.evaluate.results import Wanted, find_threshold, held_out_threshold
from mmovar.tasks.labelled import words_of
from mmovar.video import count_frames, probe, write_video
from tests.predicting import blotches, command
from tests.tiny import small_checkpoint, write_class_folders

CLASSES = ['jump', 'run', 'sit']


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    return small_checkpoint('vifi_clip/k400_zs', tmp_path_factory.mktemp('model') / 'vifi.pth')


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp('data'), CLASSES, 4)


def evaluated(capsys, *arguments):
    status, out, err = command(capsys, 'evaluate', *arguments, '--json')
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize('independent', [False, True])
def test_figures_are_those_of_predicting_each_video(independent, model, data, capsys):
    words = ['jump', 'a quick dash', 'resting']
    flags = ['--words', 'Run=a quick dash', 'sit=resting', '--recall', 0.75]
    result = evaluated(capsys, data, '--model', model, *flags, *['--independent'] * independent)
    plain, worded = result['trials']
    videos = sorted(data.glob('*/*.mp4'))
    truths = [words[CLASSES.index(video.parent.name)] for video in videos]
    pairs = list(zip(truths, mmovar.Predictor(model).predict_many(videos, words), strict=True))

    assert (result['format'], result['videos'], result['groups']) == (1, 12, 12)
    assert worded['top1']['value'] == np.mean([truth == each.label for truth, each in pairs])
    assert worded['gain']['value'] == pytest.approx(
        worded['top1']['value'] - plain['top1']['value']
    )
    wrong = sorted((each for truth, each in pairs if truth != each.label), key=lambda p: -p.score)
    assert [mistake['video'] for mistake in worded['mistakes']] == [each.video for each in wrong]
    for label, found in zip(words, worded['classes'], strict=True):
        own, others = [], []
        for truth, each in pairs:
            scores = each.independent if independent else dict(each.ranking)
            (own if truth == label else others).append(scores[label])
        chosen = [truth == label for truth, each in pairs if each.label == label]
        assert found['precision'] == (np.mean(chosen) if chosen else None)
        assert found['recall'] == sum(chosen) / 4
        assert found['auc'] == pytest.approx(np.mean([a > b for a in own for b in others]))
        threshold = found['threshold']
        assert np.mean(np.array(own) >= threshold['score']) >= 0.75


def test_the_function_returns_what_the_command_prints(model, data, capsys):
    flags = ['--words', 'run=a dash', 'sit=resting', '--prompt', 'photo', '--group', r'\d.mp4']
    words, shares = dict(run='a dash', sit='resting'), []
    found = mmovar.evaluate(
        data,
        mmovar.Predictor(model),
        words=words,
        prompts=['photo'],
        group=r'\d.mp4',
        progress=shares.append,
    )
    assert found.to_dict() == evaluated(capsys, data, '--model', model, *flags)
    assert shares == pytest.approx(np.linspace(0, 1, 13))


def test_models_and_wordings_stand_side_by_side(model, data, tmp_path, capsys, monkeypatch):
    other = small_checkpoint('simva/k400_zs', tmp_path / 'simva.pth', model__neck__depth=1)
    models = ['--model', model, '--model', other]
    first = evaluated(capsys, data, *models)['trials']
    (tmp_path / 'd.json').write_text(json.dumps({name: f'They {name}.' for name in CLASSES}))
    read, files = Preprocessor.read, []

    def reading(self, video, *more):
        files.extend([video] * (not isinstance(video, np.ndarray)))
        return read(self, video, *more)

    monkeypatch.setattr(Preprocessor, 'read', reading)
    flags = ['--prompt', 'I {name}', '--prompt', 'photo', '--descriptions', tmp_path / 'd.json']
    trials = evaluated(capsys, data, *models, *flags)['trials']
    assert not files
    assert [trial['model'] for trial in trials] == [str(model)] * 4 + [str(other)] * 4
    assert [trials[0], trials[4]] == first
    own, template, photo, described = (trial['mistakes'] for trial in trials[:4])
    assert own == photo
    assert own != template != described != own

    status, out, _ = command(capsys, 'evaluate', data, *models)
    assert status == 0
    assert f'{100 * first[1]["top1"]["value"]:.1f} (' in out.splitlines()[-2]


def test_a_list_with_groups_an_empty_class_and_a_bad_file(model, data, tmp_path, capsys):
    (tmp_path / 'bad.mp4').touch()
    rows = [f'{name}/{number}.mp4,{name}' for name in CLASSES for number in (0, 1)]
    (tmp_path / 'list.csv').write_text('\n'.join([*rows, f'{tmp_path}/bad.mp4,run']))
    (tmp_path / 'classes.txt').write_text('\n'.join(['dive', *CLASSES]))
    flags = ['--classes', tmp_path / 'classes.txt', '--model', model]
    listed = [tmp_path / 'list.csv', '--root', data, '--group', r'\w+\.mp4', '--json']
    status, out, err = command(capsys, 'evaluate', *listed, *flags)
    result = json.loads(out)
    assert (status, result['videos'], result['groups']) == (1, 6, 2)
    assert [each['video'] for each in result['unreadable']] == [f'{tmp_path}/bad.mp4']
    assert 'left out' in err
    assert all(it['top1']['high'] - it['top1']['low'] > 0.6 for it in result['trials'])
    for found in (result, evaluated(capsys, data, *flags)):
        dive = found['trials'][0]['classes'][0]
        assert (dive['videos'], dive['recall'], dive['auc']) == (0, None, None)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--words', 'jmup=leap'], "Did you mean 'jump'"),
        (['--words', 'jump=a', 'leap'], 'several words in quotes'),
        (['--words', 'jump= '], 'one text'),
        (['--words', 'jump=a', 'Jump=b'], 'twice'),
        (['--words', 'jump=run'], "both mean 'run'"),
        (['--words', 'missing.json'], 'missing.json'),
        (['--prompt', 'foto'], 'no prompt preset'),
        (['--prompt', 'a {label}'], 'no other field'),
        (['--prompt', 'described'], 'descriptions'),
        (['--precision', '90'], 'Give a share'),
        (['--root', '.'], 'for a list'),
        (['--report', '.'], 'exists'),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, model, data, capsys):
    status, out, err = command(capsys, 'evaluate', data, '--model', model, *arguments)
    assert (status, out, err.count('\n')) == (1, '', 1)
    assert message in err


def test_words_come_from_files_and_flags(tmp_path):
    (tmp_path / 'w.json').write_text('{"Sit Down": "resting"}')
    given = [str(tmp_path / 'w.json'), 'a=b=x = y', 'a=config.json']
    assert words_of(given, ['a', 'a=b', 'sit_down', 'z']) == (
        'config.json',
        'x = y',
        'resting',
        'z',
    )


@given(
    st.lists(st.tuples(st.booleans(), st.floats(0, 1)), max_size=12),
    st.sampled_from(['precision', 'recall']),
    st.floats(0.1, 1),
)
def test_a_threshold_is_the_best_that_reaches_what_is_wanted(videos, measure, share):
    positive, scores = map(np.array, zip((True, 0.5), *videos, strict=True))

    def measures(threshold):
        kept = positive[scores >= threshold]
        return dict(precision=kept.mean(), recall=kept.sum() / positive.sum())

    other = 'recall' if measure == 'precision' else 'precision'
    reaching = [each[other] for each in map(measures, scores) if each[measure] >= share]
    found = find_threshold(positive, scores, Wanted(measure=measure, share=share))
    assert (found is None) == (not reaching)
    if found is not None:
        assert measures(found)[measure] >= share and measures(found)[other] == max(reaching)


def test_a_thresholds_figures_are_held_out():
    """Scores that are noise reach any precision on the videos that chose the threshold."""
    random, wanted = np.random.default_rng(0), Wanted(measure='precision', share=0.9)
    positive, groups = np.arange(40) < 20, np.arange(40)
    found = [held_out_threshold(positive, random.random(40), groups, wanted) for _ in range(60)]
    assert np.mean([it.precision for it in found if it and it.precision is not None]) < 0.75
    clear = held_out_threshold(positive, positive + random.random(40) / 9, groups, wanted)
    assert (clear.precision, clear.recall) == (1, 1)
    assert held_out_threshold(positive, 1.0 * positive, positive, wanted).recall is None


def test_a_report_among_the_videos_is_no_class(model, data, tmp_path):
    own = shutil.copytree(data, tmp_path / 'data')
    for name in ('#recycle', 'run/@eaDir/0.mp4'):
        write_video(own / name / 'copy.mp4', blotches(), 10)
    mmovar.evaluate(own, model).write_report(own / 'found')
    assert any(own.glob('found/clips/*.mp4'))
    with pytest.warns(UserWarning, match='look like a report'):
        again = mmovar.evaluate(own, model, prompts='photo', words={})
    assert (again.classes, again.videos, len(again.trials)) == (tuple(CLASSES), 12, 2)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ''
        self.feed(path.read_text('utf-8'))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_text_as_text(model, data, tmp_path, capsys):
    odd = '<script>"a" & {{ 1 + 1 }}'
    shutil.copytree(data / 'run', tmp_path / 'data' / 'run')
    shutil.copytree(data / 'sit', tmp_path / 'data' / odd)
    folder = tmp_path / 'out' / 'report'
    flags = ['--model', model, '--words', 'run=<img src=x>', '--report', folder]
    trials = evaluated(capsys, tmp_path / 'data', *flags)['trials']
    page = Page(folder / 'index.html')
    kinds = [tag for tag, _ in page.tags]
    assert odd in page.text
    assert '<img src=x>' in page.text
    assert not {'script', 'img'} & set(kinds)
    assert kinds.count('video') == sum(len(trial['mistakes']) for trial in trials) > 0
    assert kinds.count('polyline') == 2 * 2 * 2
    links = [each[key] for _, each in page.tags for key in ('src', 'poster', 'href') if key in each]
    assert all(link.startswith(('#', 'data:')) or (folder / link).is_file() for link in links)
    shown = page.text.partition('most confident first')[2]
    places = [shown.index(mistake['video']) for mistake in trials[0]['mistakes']]
    assert places == sorted(places)
    assert list(folder.parent.iterdir()) == [folder]


def test_any_video_becomes_a_clip_that_browsers_play(tmp_path):
    with av.open(tmp_path / 'a.avi', 'w') as container:
        stream = container.add_stream('mpeg4', 10, width=46, height=26)
        for picture in blotches(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode(None))
    (tmp_path / 'frames').mkdir()
    for number, picture in enumerate(blotches(3)):
        av.VideoFrame.from_ndarray(picture).to_image().save(tmp_path / 'frames' / f'{number}.png')
    for name, frames in {'a.avi': 20, 'a.avi#t=0.5,1': 5, 'frames': 3}.items():
        assert previews.write_preview(f'{tmp_path}/{name}', tmp_path, 'clip').speed == 1
        assert count_frames(tmp_path / 'clip.mp4') == frames
        with av.open(tmp_path / 'clip.mp4') as container:
            codec = container.streams.video[0].codec_context
            assert (codec.name, codec.pix_fmt) == ('h264', 'yuv420p')


def test_a_long_video_is_sped_up(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, '_MOST_FRAMES', 12)
    write_video(tmp_path / 'long.mp4', blotches(100), 25)
    assert previews.write_preview(str(tmp_path / 'long.mp4'), tmp_path, 'clip').speed == 4
    assert probe(tmp_path / 'clip.mp4').duration == pytest.approx(1, abs=0.1)
