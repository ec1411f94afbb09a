import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmaction.evaluation import average_precision_at_temporal_iou
from sklearn.linear_model import LogisticRegression

import mmovar
from mmovar.cli import model_options
from mmovar.errors import InputError
from mmovar.tasks.adapt import detection
from mmovar.tasks.matching import OVERLAPS, match, measure
from mmovar.tasks.recordings import Recording, read_recordings
from mmovar.tasks.results import Event
from mmovar.tasks.timeline.false_alarms import allowed_thresholds, poisson_bounds
from mmovar.tasks.timeline.finding import Timeline
from mmovar.tasks.timeline.rule import Moment, Rule
from mmovar.video import probe
from mmovar.video.source import Source
from tests.colours import BLUE, GREEN, GREY, RED, colours, spans_of
from tests.predicting import command, predictor_of
from tests.scenes import flashing, write_site

pytestmark = pytest.mark.filterwarnings('ignore:.*too little to know')


@given(st.lists(st.sampled_from([0, 0.4, 0.6, 0.95]), min_size=1, max_size=30), st.integers(1, 3))
def test_the_rule_as_a_loop(scores, fewest):
    expected, first = [], None
    for now, score in enumerate([*scores, 0]):
        if first is not None and score < 0.5:
            expected += [(first, now)] * (now - first >= fewest)
            first = None
        elif first is None and score > 0.9:
            first = now
    rule, table = Rule([0.9], fewest / 2, 0.5), np.array(scores)[:, None]
    assert [(run.first, run.stop) for run in rule.runs(table)] == expected
    told = [(it.first, it.stop) for it in rule.follow(map(Moment, range(30), table))]
    assert told == [
        it for first, stop in expected for it in ((first, first + fewest), (first, stop))
    ]


def watched_of(truths, alarms, duration=100):
    def events(video, rows):
        return [Event(label='a', start=a, end=b, score=c, video=video) for a, b, c in rows]

    times = dict(duration=duration, seen=duration, window=2, step=1, period=1, best_scores=[])
    return [
        (
            Recording(Source(video), events(video, [(*it, 1) for it in truths[video]]), video),
            Timeline(
                video=video,
                **times,
                scores={},
                thresholds=dict(a=0.9),
                segments=events(video, alarms[video]),
            ),
        )
        for video in truths
    ]


@pytest.mark.parametrize('seed', range(3))
def test_average_precision_is_mmaction2s(seed):
    random, videos = np.random.default_rng(seed), 'abcd'
    spans = [np.sort(random.uniform(0, 30, (4, n, 2))) for n in (3, 7)]
    truths = dict(zip(videos, spans[0].tolist(), strict=True))
    alarms = dict(zip(videos, np.dstack([spans[1], random.random((4, 7))]).tolist(), strict=True))
    rows = [[video, 0, *alarm] for video in videos for alarm in alarms[video]]
    theirs = average_precision_at_temporal_iou(truths, rows, np.array(OVERLAPS)).mean()
    ours = measure(watched_of(truths, alarms), 'a').average_precision
    assert 0 < theirs == pytest.approx(ours.value, abs=1e-6)
    assert ours.low < ours.value < ours.high


def test_an_alarm_goes_by_its_start():
    truths = dict(a=[(10, 11), (30, 40), (60, 61)], b=[(50, 51)], c=[])
    alarms = dict(
        a=[(9.5, 10, 1), (12, 13, 1), (35, 36, 1), (59, 62, 1)], b=[(0, 100, 1)], c=[(1, 2, 1)]
    )
    watched = watched_of(truths, alarms, duration=1200)
    usual, strict = match(watched, 'a'), match(watched, 'a', within=3)
    assert [delay for _, delay in usual.delays] == [-0.5, 5, None, None]
    assert [alarm.start for alarm in usual.false] == [59, 0, 1]
    assert (strict.found, [alarm.start for alarm in strict.false]) == (1, [35, 59, 0, 1])
    result = measure(watched, 'a')
    assert (result.share_found.value, result.false_alarms_an_hour.value, result.delay.value) == (
        0.5,
        3,
        2.25,
    )


def test_no_false_alarm_is_no_certainty():
    result = measure(watched_of(dict(a=[(1, 2)]), dict(a=[]), duration=1800), 'a')
    assert result.false_alarms_an_hour.high == pytest.approx(2 * -np.log(0.025))
    assert result.delay is None
    # From the published table of exact limits.
    assert [*poisson_bounds(10)] == pytest.approx([4.795, 18.39], abs=0.001)


def test_a_threshold_at_which_alarms_run_into_one_is_not_taken():
    allowed = allowed_thresholds(lambda at: 1 if at > 0.95 else 9 if at > 0.6 else 1, 2, 3600)
    assert 0.95 < allowed[-1] < 0.96
    assert allowed_thresholds(lambda at: 3, 2, 3600) == [1]


def test_the_fit_is_a_balanced_logistic_regression(monkeypatch):
    monkeypatch.setattr(detection, '_RIDGE', 0.5)
    random = np.random.default_rng(0)
    inputs = random.normal(size=(200, 1, 6))
    truth = 1.0 * (inputs[:, 0, 4] + random.normal(size=200) > 1)
    weights = {1: 1, 0: truth.sum() / (1 - truth).sum()}
    spread = np.cov(inputs[:, 0].T, aweights=[*map(weights.get, truth)], ddof=0).trace()
    theirs = LogisticRegression(C=2 / spread, class_weight=weights, tol=1e-8).fit(
        inputs[:, 0], truth
    )
    ours = detection.fit(inputs, truth, np.zeros(3), is_lasting=True)
    np.testing.assert_allclose(
        ours.scores(inputs), theirs.predict_proba(inputs[:, 0])[:, 1], atol=1e-3
    )
    monkeypatch.setattr(detection, '_RIDGE', 1e9)
    of_words = detection.fit(inputs, truth, np.array([1.0, 2, 3]), is_lasting=False)
    np.testing.assert_allclose(of_words.weight, [0, 0, 0, 1, 2, 3], atol=1e-4)


@pytest.fixture
def recordings(tmp_path):
    folder = tmp_path / 'recordings'
    colours(folder / 'one.mp4', (GREY, 32), (RED, 16), (GREY, 48), (RED, 8), (BLUE, 8))
    colours(folder / 'day' / '-two.mp4', (BLUE, 40), (GREEN, 16))
    colours(folder / 'quiet.mp4', (GREY, 24))
    (tmp_path / 'events.csv').write_text(
        'video,start,end,label\none.mp4,4,6,red\nday/-two.mp4,1,2,red\n'
    )
    return folder, tmp_path / 'events.csv'


def test_the_command_counts_and_the_report_plays(
    recordings, colours_seen, capsys, monkeypatch, tmp_path
):
    monkeypatch.setattr(model_options, 'predictor_of', lambda *_, **__: colours_seen)
    flags = ['evaluate', recordings[0], '--events', recordings[1]]
    status, out, _ = command(capsys, *flags, '--json', '--report', tmp_path / 'report')
    content = json.loads(out)
    (trial,) = content['trials']
    assert (status, content['recordings'], content['seconds']) == (0, 3, 24)
    (red,) = trial['labels']
    assert (red['found'], red['events'], red['false_alarms_an_hour']['value']) == (
        1,
        2,
        pytest.approx(150),
    )
    assert [it['start'] for it in trial['misses'] + trial['false_alarms']] == [1, 12]
    assert trial['mean_average_precision'] == 0.5
    page = (tmp_path / 'report' / 'index.html').read_text()
    assert page.count('<video') == 2 and '1 of 2' in page
    assert [probe(tmp_path / 'report' / 'clips' / f'{n}.mp4').duration for n in (1, 2)] == [2, 3]
    assert '1 of 2' in command(capsys, *flags)[1]
    assert '1 of 2' in command(capsys, *flags, '--min-length', 1.5)[1].replace('1 / 0', '1 of 2')
    assert '--recall is for clips' in command(capsys, *flags, '--recall', 0.5)[2]
    assert '--within needs --events' in command(capsys, *flags[:2], '--within', 3)[2]


def test_a_timelines_table_is_read_back(recordings, colours_seen, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(model_options, 'predictor_of', lambda *_, **__: colours_seen)
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'recordings' / 'broken.mp4').write_text('no video')
    tables = ['found.csv', 'recordings/day/found.csv']
    flags = ['timeline', 'recordings', '--labels', 'red', 'green', '--json']
    status, out, _ = command(capsys, *flags, '-o', *tables, '--cut', 'cut')
    lines = list(map(json.loads, out.splitlines()))
    assert (status, 'error' in lines[0], [len(it['segments']) for it in lines[1:]]) == (
        1,
        True,
        [1, 2, 0],
    )
    assert min((tmp_path / 'cut').iterdir()).name == '1_two_green_5.0s.mp4'
    assert '"\'-two.mp4"' in (tmp_path / tables[1]).read_text()
    for table in tables:
        evaluation = mmovar.evaluate('recordings', colours_seen, events=table)
        assert len(mmovar.tasks.labelled.read_labelled(table).videos.files) == 3
        results = {
            it.name: (it.found, it.events, it.false_alarms) for it in evaluation.trials[0].labels
        }
        assert results == dict(red=(2, 2, 0), green=(1, 1, 0))
        assert list(evaluation.unreadable) == ['recordings/broken.mp4']
    assert 'of one video' in command(capsys, *flags, '-o', 'all.vtt')[2]


@pytest.mark.parametrize(
    'text',
    [
        'Events\r\n\r\nLabel;Video;Start;End\r\nred;ONE.MP4;0:04;00:00:06,0\r\n;;;\r\n',
        'one.mp4 4.0 6.0 red\none.mp4 4.0 6.0 red\n',
        '{"database": {"one": {"annotations": [{"segment": [4, 6], "label": "red"}]}}}',
    ],
)
@pytest.mark.filterwarnings('ignore:.*left out')
def test_events_come_in_any_form_of_list(text, recordings, tmp_path):
    (listing := tmp_path / ('a.json' if '{' in text else 'a.txt')).write_text(text)
    each, classes = read_recordings(recordings[0], listing)
    assert (classes, [len(it.events) for it in each]) == (('red',), [0, 1, 0])
    assert (each[1].events[0].start, each[1].events[0].end) == (4, 6)


@pytest.mark.parametrize(
    ('row', 'message'),
    [
        ('gone.mp4,1,2,red', 'which is not there'),
        ('one.mp4,120,150,red', 'Give times in seconds'),
        ('one.mp4,,,red', 'no start and end'),
        ('quiet.mp4,,,', 'or remove the row'),
    ],
)
def test_an_event_that_cannot_be_is_refused(row, message, recordings):
    recordings[1].write_text(recordings[1].read_text() + row)
    with pytest.raises(InputError, match=message):
        read_recordings(*recordings)


def test_a_detector_is_fitted_and_needs_nothing_else(site, detector, vifi, tmp_path, capsys):
    result, checkpoint = detector
    assert (result.after[0].found, result.after[0].events, result.after[0].false_alarms) == (
        6,
        6,
        0,
    )
    assert not result.is_enough
    new = flashing(tmp_path / 'new.mp4', [3, 9], 12, seed=99)
    status, out, err = command(capsys, 'timeline', new, '--model', checkpoint, '--json')
    content = json.loads(out)
    assert (status, err, content['thresholds']) == (0, '', dict(flash=result.after[0].threshold))
    assert [event['start'] for event in content['segments']] == pytest.approx([3, 9], abs=0.5)
    model = predictor_of(checkpoint)
    assert model.predict(new).score > content['threshold'] > model.predict(f'{new}#t=5,8').score
    with pytest.warns(UserWarning, match='without the fit'):
        mixed = model.timeline(new, ['flashes', 'wave a flag'])
        found = model.predict(new, ['flashes', 'wave a flag'])
    assert dict(found.ranking) == found.independent
    assert mixed.thresholds == dict(flashes=content['threshold'], **{'wave a flag': 0.9})
    plain = predictor_of(vifi).timeline(new, ['wave a flag'], window=2)
    np.testing.assert_allclose(mixed.scores['wave a flag'], plain.scores['wave a flag'], atol=1e-5)
    with pytest.raises(InputError, match='was fitted on these recordings'):
        mmovar.evaluate(site[0], model, events=site[1])
    assert (
        'Leave out --window'
        in command(capsys, 'timeline', new, '--model', checkpoint, '--window', 4)[2]
    )


def test_in_another_scene_a_detector_is_its_words(detector, vifi):
    frames = np.random.default_rng(0).integers(99, size=(40, 2, 2, 3), dtype=np.uint8) * [0, 2, 1]
    frames = frames.astype(np.uint8).repeat(8, 1).repeat(8, 2)
    with pytest.warns(UserWarning, match='a scene unlike those'):
        fitted = predictor_of(detector[1]).timeline(frames, fps=2)
    words = predictor_of(vifi).timeline(frames, ['flash'], window=2, fps=2)

    def lead(timeline):
        scores = timeline.scores['flash'].astype(float)
        return np.log(scores / (1 - scores) * (1 - timeline.threshold) / timeline.threshold)

    np.testing.assert_allclose(lead(fitted), lead(words), atol=0.01)
    assert spans_of(fitted) == spans_of(words)


def test_one_long_recording_is_held_out_in_stretches(vifi, tmp_path, capsys):
    starts = [4, 12, 20, 28, 36]
    video, listing = flashing(tmp_path / 'day.mp4', starts, 42), tmp_path / 'events.txt'
    listing.write_text(''.join(f'day.mp4 {it}.0 {it + 1}.0 flash\n' for it in starts))
    flags = ['adapt', video, '--events', listing, '--model', vifi, '--window', 2]
    status, out, _ = command(
        capsys, *flags, '-o', tmp_path / 'a.safetensors', '--false-alarms', 600
    )
    assert status == 0 and '5 of 5' in out.splitlines()[3]
    assert len(predictor_of(tmp_path / 'a.safetensors').timeline(video).segments) == 5


def test_held_out_figures_do_not_flatter_events_that_show_nothing(vifi, tmp_path):
    folder, listing = write_site(tmp_path, shown=False)
    for video in list(folder.iterdir()):
        shutil.copy(video, folder / f'copy of {video.name}')
    rows = listing.read_text().splitlines()
    listing.write_text('\n'.join(rows + [f'copy of {row}' for row in rows[1:]]))
    result = mmovar.adapt(folder, predictor_of(vifi), events=listing, window=2, within=1)
    assert result.after[0].share_found.value <= 1 / 3
