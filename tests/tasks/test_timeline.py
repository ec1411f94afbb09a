import itertools
import json
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from PIL import Image

from mmovar import Archive
from mmovar.cli import model_options
from mmovar.encoding import along, moments
from mmovar.encoding.model import NEUTRAL_LABELS
from mmovar.store import cache as store
from mmovar.tasks.results import Event
from mmovar.tasks.timeline.files import as_webvtt, plot
from mmovar.tasks.timeline.finding import Timeline
from mmovar.video import VideoError, iter_frames, probe, write_video
from mmovar.video.source import Source
from tests.colours import BLUE, GREEN, GREY, RED, colours, spans_of
from tests.predicting import LABELS, blotches, command, predictor_of, rewritten

pytestmark = pytest.mark.usefixtures('empty_store')


def one_clip_of_three_crops(description):
    load, crop, *_ = description['test_pipeline']
    load.update(stride=None, num_clips=1, short_side=16)
    crop.update(type='ThreeCrop')


@pytest.mark.parametrize(('model', 'count'), [('simva', 11), ('mlkd', 4 * 4)])
def test_a_moment_has_the_first_window_that_sees_it_and_its_rise(
    model, count, request, tmp_path, encoded
):
    checkpoint = request.getfixturevalue(model)
    predictor = predictor_of(rewritten(checkpoint, tmp_path / 'model.pth', one_clip_of_three_crops))
    path = tmp_path / 'long.mp4'
    write_video(path, blotches(33, shape=(2, 3)), 12)
    frames = np.stack([frame for _, frame in iter_frames(path)])
    text = predictor.embed([*LABELS, *NEUTRAL_LABELS])
    # Moments of three frames, four to a window. One is due every third moment, and at the end.
    windows = {3: [0, 1, 1, 2], 6: [2, 3, 4, 5], 9: [5, 6, 7, 8], 11: [7, 8, 9, 10]}
    clips = [predictor.preprocessor.read(frames[::3][each]) for each in windows.values()]
    with torch.inference_mode():
        odds = predictor.recognizer.score(predictor.encode(clips), text).double().exp()
    alone = (odds / (odds + odds[:, 3:].sum(1, True)))[:, :3].view(4, 3, -1).mean(dim=1).logit()
    expected, past = [], alone[0]
    for stop, now in zip(windows, alone, strict=True):
        new = stop - len(expected)
        expected += [(now + (4 * (now - past - 0.6)).clamp(0, 4)).sigmoid()] * new
        past = past + (now - past) * (1 - np.exp(-new * 0.25 / 0.5))

    encoded.clear()
    for _ in ('encoding', 'from the store'):
        scores = predictor.timeline(path, LABELS, window=1, step=0.75).scores
        np.testing.assert_allclose([*scores.values()], torch.stack(expected).T, atol=1e-4)
        assert len(encoded) == 3 * count


def test_segments_lie_where_the_clips_were_joined(colours_seen, tmp_path):
    path = colours(tmp_path / 'a.mp4', (RED, 24), (GREEN, 16), (BLUE, 32), (RED, 21))
    settings = dict(background=['blue'], window=1, threshold=0.5)
    timeline = colours_seen.timeline(path, ['red', 'green'], **settings)
    assert spans_of(timeline) == [('red', 0, 3), ('green', 3, 5), ('red', 9, 11.625)]
    frames = np.stack([frame for _, frame in iter_frames(path)])
    assert spans_of(colours_seen.timeline(frames, ['red', 'green'], fps=8, **settings)) == spans_of(
        timeline
    )


def test_nothing_or_several_things_may_happen(colours_seen, tmp_path):
    path = colours(tmp_path / 'a.mp4', (GREY, 16), ((255, 255, 0), 16), (BLUE, 16), (RED, 16))
    both = colours_seen.timeline(path, ['red', 'green'])
    assert spans_of(both) == [('red', 2, 4), ('green', 2, 4), ('red', 6, 8)]
    assert spans_of(both.at(0.9)) == spans_of(both) != spans_of(both.at(0.1))
    np.testing.assert_allclose(
        colours_seen.timeline(path, ['red']).scores['red'], both.scores['red']
    )


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'ts'])
def test_times_are_a_players_and_a_gap_holds_no_event(suffix, colours_seen, vifi, tmp_path):
    stretches = [(RED, 3, 7), (GREEN, 70, 74)]
    with av.open(path := tmp_path / f'a.{suffix}', 'w') as container:
        stream = container.add_stream('libx264', 8, width=16, height=16)
        sound = container.add_stream('mp2', 48000)
        for number in range(40):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 1152), np.int16), 's16', 'mono')
            silence.sample_rate, silence.pts = 48000, 1152 * number
            container.mux(sound.encode(silence))
        for colour, start, end in stretches:
            for stamp in range(8 * start, 8 * end):
                frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), colour, np.uint8))
                frame.pts, frame.time_base = stamp, Fraction(1, 8)
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    events = colours_seen.timeline(path, ['red', 'green']).segments
    assert [event.label for event in events] == ['red', 'green']
    times = [(event.start, event.end) for event in events]
    np.testing.assert_allclose(times, [(3, 7), (70, 74)], atol=0.55)
    events[1].cut(tmp_path / 'cut.mp4')
    assert all(frame[0, 0, 1] > 240 for _, frame in iter_frames(tmp_path / 'cut.mp4'))
    archive = Archive(tmp_path / 'index', model=vifi)
    assert (archive.update([path]).added, archive.update([path]).added) == (1, 0)
    assert all(3 <= hit.peak < 7 or 70 <= hit.peak < 74 for hit in archive.search('run'))


def test_a_timeline_shares_the_frames_of_an_index(vifi, tmp_path, encoded):
    write_video(path := tmp_path / 'a.mp4', blotches(48), 8)
    Archive(tmp_path / 'index', model=vifi).update([path])
    for window, total in ((2, 12), (1, 24), (4, 24)):
        predictor_of(vifi).timeline(path, LABELS, window=window)
        assert len(encoded) == total


def test_no_window_spans_a_cut(colours_seen, tmp_path):
    path = colours(tmp_path / 'a.mp4', (RED, 24), (GREEN, 6), (RED, 22))
    blurred, sharp = (
        spans_of(colours_seen.timeline(path, ['red', 'green'], window=2, one_shot=one_shot))
        for one_shot in (True, False)
    )
    assert ('red', 0, 6.5) in blurred
    assert sharp == [('red', 0, 3), ('green', 3, 4), ('red', 4, 6.5)]


def test_a_fast_pan_is_one_shot():
    scene = blotches(1, shape=(4, 40))[0]
    source = Source([scene[:, 8 * n : 8 * n + 32] for n in range(30)], 10)
    pictures = moments.Moments(Fraction(1, 10), cuts=True).pictures(source, None)
    assert [place.shot for place, _ in pictures] == [0] * 30


@pytest.mark.parametrize('model', ['simva', 'mlkd'])
def test_only_what_the_store_lacks_is_encoded(model, request, tmp_path, monkeypatch, encoded):
    monkeypatch.setattr(along, '_LEAST_FRAMES', 4)
    monkeypatch.setattr(along, '_FILE_BYTES', 1)
    predictor, path = predictor_of(request.getfixturevalue(model)), tmp_path / 'a.mp4'
    write_video(path, blotches(21), 10)

    def scores():
        return np.array([*predictor.timeline(path, LABELS, window=0.4).scores.values()])

    whole, at_first = scores(), len(encoded)
    with monkeypatch.context() as patch:
        patch.setattr(moments, 'timed_frames', None)
        assert (
            predictor.timeline(path.rename(tmp_path / 'b.mp4'), ['a b'], window=0.4).duration == 2.1
        )
    assert len(encoded) == at_first

    (tmp_path / 'b.mp4').rename(path)
    (file,) = store.store_folder().glob('*/*/*-3')
    file.write_bytes(file.read_bytes()[:-9])
    np.testing.assert_allclose(scores(), whole, atol=1e-6)
    assert at_first < len(encoded) < 1.5 * at_first

    write_video(path, blotches(21, seed=1), 10)
    assert not np.allclose(scores(), whole, atol=1e-6)


def test_a_run_that_was_stopped_goes_on(simva, tmp_path, encoded):
    def stop(share):
        raise KeyboardInterrupt

    write_video(path := tmp_path / 'a.mp4', blotches(40), 10)
    with pytest.raises(KeyboardInterrupt):
        predictor_of(simva).timeline(path, LABELS, window=0.4, progress=stop)
    assert len(encoded) == 16
    predictor_of(simva).timeline(path, LABELS, window=0.4)
    assert len(encoded) == 40


def test_a_store_that_cannot_be_written_stops_nothing(simva, clip):
    store.store_folder().write_text('A file is in the way.')
    with pytest.warns(UserWarning, match='without storing'):
        assert predictor_of(simva).timeline(clip, LABELS).duration == 1.2


def test_one_label_competes_with_the_neutral_ones(mlkd, clip):
    predictor = predictor_of(mlkd)
    alone, among = (predictor.timeline(clip, ['run', *more]) for more in ([], NEUTRAL_LABELS))
    np.testing.assert_allclose(alone.scores['run'], among.scores['run'], atol=1e-6)


def test_segments_are_cut_out(colours_seen, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(model_options, 'predictor_of', lambda arguments: colours_seen)
    path = colours(tmp_path / 'a.mp4', (BLUE, 8), (RED, 24), (GREEN, 16), (BLUE, 8))
    flags = ['timeline', f'{path}#t=1,6', '--labels', 'red', 'green', '--cut', tmp_path / 'cut']
    assert command(capsys, *flags)[0] == 0
    red, green = sorted((tmp_path / 'cut').iterdir())
    assert (red.name, green.name) == ('1_red_0.0s.mp4', '2_green_3.0s.mp4')
    assert (probe(red).duration, probe(green).duration) == (3, 2)
    assert all(np.abs(frame - np.array(GREEN)).max() < 9 for _, frame in iter_frames(green))
    assert 'is not empty' in command(capsys, *flags)[2]


def test_calibrating_rejects_such_footage(colours_seen, tmp_path):
    reddish = (140, 90, 90)
    path = colours(tmp_path / 'a.mp4', (reddish, 32), (GREEN, 24))
    empty = colours(tmp_path / 'none.mp4', (GREY, 40), ((143, 90, 90), 16))
    for calibrate, found in ((None, ['red', 'green']), (empty, ['green'])):
        timeline = colours_seen.timeline(path, ['red', 'green'], window=1, calibrate=calibrate)
        assert [event.label for event in timeline.segments] == found
    with pytest.warns(UserWarning, match='too little to know a rate of 2 .* takes 90 minutes'):
        colours_seen.timeline(path, ['red'], calibrate=empty, false_alarms=2)
    often = colours_seen.timeline(path, ['red'], window=1, calibrate=empty, false_alarms=3600)
    assert often.threshold == 0.5 < timeline.threshold


def test_a_rise_is_an_event_where_the_same_level_throughout_is_none(colours_seen):
    def found(*levels):
        frames = [np.full((16, 16, 3), (red, 99, 99), np.uint8) for red in levels for _ in range(8)]
        return spans_of(colours_seen.timeline(frames, ['red'], fps=2, one_shot=True))

    assert found(115, 115) == found(40, 60) == []
    ((_, start, end),) = found(40, 115)
    assert 4 <= start <= 5.5 and end == 8


def test_what_comes_later_changes_no_score(vifi):
    frames = blotches(24)
    short, whole = (predictor_of(vifi).timeline(frames[:n], LABELS, fps=2) for n in (13, 24))
    for label in LABELS:
        np.testing.assert_allclose(short.scores[label], whole.scores[label][:13], atol=1e-5)


@pytest.mark.parametrize('frames', [1, 3, 9])
def test_a_video_shorter_than_a_window(frames, colours_seen, tmp_path):
    path = colours(tmp_path / 'a.mp4', (GREEN, frames))
    assert spans_of(colours_seen.timeline(path, ['red', 'green'])) == [('green', 0, frames / 8)]


def test_features_come_from_a_source_that_never_ends(colours_seen, clip, monkeypatch):
    first = next(moments.timed_frames(clip))
    endless = (first._replace(time=Fraction(n), end=Fraction(n + 1)) for n in itertools.count())
    monkeypatch.setattr(moments, 'timed_frames', lambda *_: endless)
    tracks = along.Tracker(colours_seen, moments.Moments(Fraction(1))).tracks(Source(clip), float)
    track = next(tracks)
    tracks.close()
    assert [(place.start, place.end) for place, _ in track[:2]] == [(0, 1), (1, 2)]
    assert next(endless).time < 40  # One batch, and one that is read ahead.


def test_too_long_a_video_is_refused_at_once(simva, clip, monkeypatch):
    monkeypatch.setattr(moments, 'MAX_HOURS', 1 / 3600)
    monkeypatch.setattr(moments, 'timed_frames', None)
    with pytest.raises(VideoError, match='Cut it in parts'):
        predictor_of(simva).timeline(clip, LABELS)


def test_the_command_writes_each_kind_of_file(simva, clip, tmp_path, capsys):
    files = [tmp_path / f'out.{kind}' for kind in ('json', 'VTT', 'png')]
    flags = ['timeline', clip, '--checkpoint', simva, '--labels', *LABELS, '--window', 0.4]
    status, out, _ = command(capsys, *flags, '--threshold', 0, '--json', '-o', *files)
    content = json.loads(out)
    assert (status, files[0].read_text()) == (0, out)
    assert (content['format'], content['duration'], content['step']) == (2, 1.2, 0.1)
    assert (content['segments'][0]['start'], content['segments'][-1]['end']) == (0, 1.2)
    assert list(content['scores']) == LABELS and content['period'] == 0.1
    assert files[1].read_text().count(' --> ') == len(content['segments'])
    assert content == predictor_of(simva).timeline(clip, LABELS, window=0.4, threshold=0).to_dict()
    assert Image.open(files[2]).width == 1000
    assert command(capsys, *flags, '--threshold', 0)[1].startswith('00:00:00.000  00:00:0')

    status, out, err = command(capsys, *flags, '--calibrate', clip, '-o', tmp_path / 'none.svg')
    assert (status, out) == (0, '')
    assert 'No label exceeds' in err


def test_labels_stay_text_in_subtitles_and_plots():
    label = '<b>a --> $\\nonsense$\n\n& b'
    times = dict(duration=3661.5, window=2, step=1, period=59.9996, threshold=0.3)
    event = Event(label=label, start=59.9996, end=3661.5, score=0.5)
    timeline = Timeline(video='$\\x$.mp4', **times, segments=[event], best_scores=[0, 1], scores={})
    assert as_webvtt(timeline) == (
        'WEBVTT\n\n00:01:00.000 --> 01:01:01.500\n&lt;b&gt;a --&gt; $\\nonsense$ &amp; b (50%)\n'
    )
    figure = plot(timeline)
    figure.draw_without_rendering()
    assert figure.axes[0].get_yticklabels()[0].get_text() == label.replace('\n', ' ')


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--background', 'run'], 'both a label and background'),
        (['sit', '--window', 'nan'], 'The window is nan'),
        (['sit', '--step', 3], 'would go unseen'),
        (['sit', '--threshold', 50], 'from 0 to 1'),
        (['sit', '-o', 'out.srt'], 'must end in'),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, simva, clip, capsys):
    flags = ['--checkpoint', simva, '--labels', 'run', *arguments]
    status, out, err = command(capsys, 'timeline', clip, *flags)
    assert (status, out, err.count('\n')) == (1, '', 1)
    assert message in err


def test_a_frame_that_outlasts_many_moments_is_encoded_once(simva, tmp_path, encoded):
    write_video(tmp_path / 'slow.mp4', blotches(8), 2)
    timeline = predictor_of(simva).timeline(f'{tmp_path}/slow.mp4#t=1,3.5', LABELS, window=0.4)
    assert (timeline.duration, len(timeline.best_scores), len(encoded)) == (2.5, 25, 5)
