import json
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image

from mmovar.cli import inference_options
from mmovar.features import store
from mmovar.inference import moments, stored_moments
from mmovar.inference.scorer import NEUTRAL_LABELS
from mmovar.inference.timeline import Segment, Timeline, TimelineFinder
from mmovar.inference.timeline_files import as_webvtt, plot
from mmovar.inference.windows import SlidingWindows
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.video import VideoError, iter_frames, probe, write_video
from tests.predicting import LABELS, blotches, command, frames_encoded, rewritten, scorer_of


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / 'store'))


def one_clip_of_three_crops(description):
    load, crop, *_ = description['test_pipeline']
    load.update(stride=None, num_clips=1, short_side=16)
    crop.update(type='ThreeCrop')


@pytest.mark.parametrize(('model', 'encoded'), [('simva', 11), ('mlkd', 4 * 4)])
def test_a_moment_has_the_mean_of_its_windows(model, encoded, request, tmp_path):
    checkpoint = request.getfixturevalue(model)
    scorer = scorer_of(rewritten(checkpoint, tmp_path / 'model.pth', one_clip_of_three_crops))
    path = tmp_path / 'long.mp4'
    write_video(path, blotches(33, shape=(2, 3)), 12)
    frames = np.stack([frame for _, frame in iter_frames(path)])
    _, text = scorer.embed(LABELS)
    # Moments of three frames, four to a window. The last window ends with the video.
    starts = (0, 3, 6, 7)
    clips = [scorer.clips.read(frames[3 * start : 3 * start + 12]) for start in starts]
    alone = scorer.probabilities(scorer.encode(clips), text, len(clips))
    expected = [alone[[s <= moment < s + 4 for s in starts]].mean(0) for moment in range(11)]

    sliding = SlidingWindows(scorer, window=1, step=0.75)
    seen = frames_encoded(scorer)
    for _ in ('encoding', 'from the store'):
        scores = list(sliding.probabilities(sliding.moments(path), text))
        torch.testing.assert_close(torch.stack(scores), torch.stack(expected), atol=1e-6, rtol=0)
        assert sum(seen) == 3 * encoded


@pytest.fixture
def colour_scorer(simva, monkeypatch):
    """A model for which a frame shows the label of its colour channel."""
    scorer, channels = (
        scorer_of(simva),
        dict(zip(('red', 'green', 'blue'), torch.eye(3), strict=True)),
    )

    def embed(labels, descriptions=None, background=()):
        embeddings = torch.stack([channels[each] for each in (*labels, *background)])
        return tuple(labels), TextFeatures(embeddings, 20)

    def encode(inputs, request):
        scaling = scorer.recognizer.data_preprocessor
        pixels = inputs.flatten(0, 1) * scaling.std + scaling.mean
        return VideoFeatures(pixels.mean(dim=(3, 4)).transpose(1, 2) / 255)

    monkeypatch.setattr(scorer, 'embed', embed)
    monkeypatch.setattr(scorer.recognizer, 'encode', encode)
    monkeypatch.setattr(
        scorer.recognizer,
        'score',
        lambda video, text: 20 * video.frames.mean(1) @ text.embeddings.T,
    )
    return scorer


def colours(path, *stretches):
    """Write stretches of (colour, frames) at 8 frames a second."""
    write_video(
        path, (np.full((16, 16, 3), c, np.uint8) for c, n in stretches for _ in range(n)), 8
    )
    return path


RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (99, 99, 99)


def test_segments_lie_where_the_clips_were_joined(colour_scorer, tmp_path):
    path = colours(tmp_path / 'a.mp4', (RED, 24), (GREEN, 16), (BLUE, 32), (RED, 21))
    settings = dict(background=['blue'], window=1, cuts=False)
    finder = TimelineFinder(colour_scorer, ['red', 'green'], **settings)
    timeline = finder.find(path, threshold=0.5)
    spans = [segment[:3] for segment in timeline.segments]
    assert spans == [('red', 0, 3), ('green', 3, 5), ('red', 9, 11.625)]
    # At each end of green's 8 moments, one window loses 1 of them and one ties on 2.
    assert timeline.segments[1].score == pytest.approx(1 - 2 * (1 + 2 / 2) / (8 * 4), abs=0.02)


def test_no_window_spans_a_cut(colour_scorer, tmp_path):
    path = colours(tmp_path / 'a.mp4', (RED, 24), (GREEN, 6), (RED, 22))
    blurred, sharp = (
        TimelineFinder(colour_scorer, ['red', 'green'], window=2, cuts=cuts).find(path).segments
        for cuts in (False, True)
    )
    assert [segment[:3] for segment in blurred] == [('red', 0, 6.5)]
    assert [each[:3] for each in sharp] == [('red', 0, 3), ('green', 3, 3.5), ('red', 3.5, 6.5)]


def test_a_fast_pan_is_one_shot(tmp_path):
    scene = blotches(1, shape=(4, 40))[0]
    write_video(tmp_path / 'a.mp4', (scene[:, 8 * n : 8 * n + 32] for n in range(30)), 10)
    sights = moments.Moments(tmp_path / 'a.mp4', Fraction(1, 10), None, cuts=True)
    assert [sight.shot for sight in sights] == [0] * 30


@pytest.mark.parametrize('model', ['simva', 'mlkd'])
def test_only_what_the_store_lacks_is_encoded(model, request, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_moments, '_FRAMES_AT_ONCE', 4)
    scorer, path = scorer_of(request.getfixturevalue(model)), tmp_path / 'a.mp4'
    write_video(path, blotches(21), 10)
    finder, other_words = (TimelineFinder(scorer, each, window=0.4) for each in (LABELS, ['a b']))
    counts = frames_encoded(scorer)
    whole = finder.find(path, all_scores=True)
    at_first = sum(counts)
    with monkeypatch.context() as patch:
        patch.setattr(moments, 'timed_frames', None)
        assert other_words.find(path).duration == 2.1
    assert sum(counts) == at_first

    for chunk in store.store_folder().rglob('*-3.npy'):
        chunk.write_bytes(chunk.read_bytes()[:-9])
    np.testing.assert_array_equal(finder.find(path, all_scores=True).scores, whole.scores)
    assert at_first < sum(counts) < 2 * at_first

    write_video(path, blotches(21, seed=1), 10)
    assert not np.array_equal(finder.find(path, all_scores=True).scores, whole.scores)


def test_a_store_that_cannot_be_written_stops_nothing(simva, clip):
    store.store_folder().write_text('A file is in the way.')
    with pytest.warns(UserWarning, match='without storing'):
        assert TimelineFinder(scorer_of(simva), LABELS).find(clip).duration == 1.2


def test_one_label_competes_with_the_neutral_ones(mlkd, clip):
    scorer = scorer_of(mlkd)
    alone = TimelineFinder(scorer, ['run']).find(clip, all_scores=True)
    among = TimelineFinder(scorer, ['run', *NEUTRAL_LABELS]).find(clip, all_scores=True)
    np.testing.assert_allclose(alone.scores[0], among.scores[0], atol=1e-6)


def test_segments_are_cut_out(colour_scorer, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(inference_options, 'load_scorer', lambda arguments: colour_scorer)
    path = colours(tmp_path / 'a.mp4', (BLUE, 8), (RED, 24), (GREEN, 16), (BLUE, 8))
    flags = ['timeline', f'{path}#t=1,6', '--labels', 'red', 'green', '--cut', tmp_path / 'cut']
    assert command(capsys, *flags)[0] == 0
    red, green = sorted((tmp_path / 'cut').iterdir())
    assert (red.name, green.name) == ('1_red_0.0s.mp4', '2_green_3.0s.mp4')
    assert (probe(red).duration, probe(green).duration) == (3, 2)
    assert all(np.abs(frame - np.array(GREEN)).max() < 9 for _, frame in iter_frames(green))
    assert 'is not empty' in command(capsys, *flags)[2]


def test_calibrating_rejects_such_footage(colour_scorer, tmp_path):
    reddish = (110, 90, 90)
    finder = TimelineFinder(colour_scorer, ['red', 'green'], window=1)
    path = colours(tmp_path / 'a.mp4', (reddish, 32), (GREEN, 24))
    assert [segment.label for segment in finder.find(path).segments] == ['red', 'green']
    threshold = finder.calibrate(colours(tmp_path / 'none.mp4', (GREY, 40), ((113, 90, 90), 16)))
    assert [segment.label for segment in finder.find(path, threshold).segments] == ['green']


@pytest.mark.parametrize('frames', [1, 3, 9])
def test_a_video_shorter_than_a_window(frames, colour_scorer, tmp_path):
    path = colours(tmp_path / 'a.mp4', (GREEN, frames))
    (segment,) = TimelineFinder(colour_scorer, ['red', 'green']).find(path).segments
    assert segment[:3] == ('green', 0, frames / 8)


def test_results_come_while_the_video_is_still_being_decoded(colour_scorer, tmp_path):
    sliding = SlidingWindows(colour_scorer, window=0.5, step=None)
    decoded = sliding.moments(colours(tmp_path / 'a.mp4', (RED, 400)))
    scores = sliding.probabilities(decoded, colour_scorer.embed(['red', 'green'])[1])
    assert max(decoded.duration - number / 8 for number, _ in enumerate(scores)) < 6
    assert decoded.duration == 50


def test_too_long_a_video_is_refused_at_once(clip, monkeypatch):
    monkeypatch.setattr(moments, 'MAX_HOURS', 1 / 3600)
    with pytest.raises(VideoError, match='Cut it in parts'):
        next(iter(moments.Moments(clip, Fraction(1, 10), None)))


def test_the_command_writes_each_kind_of_file(simva, clip, tmp_path, capsys):
    files = [tmp_path / f'out.{kind}' for kind in ('json', 'VTT', 'png')]
    flags = ['timeline', clip, '--checkpoint', simva, '--labels', *LABELS, '--window', 0.4]
    status, out, _ = command(capsys, *flags, '--threshold', 0, '--json', '-o', *files)
    content = json.loads(out)
    assert (status, files[0].read_text()) == (0, out)
    assert (content['format'], content['duration'], content['step']) == (1, 1.2, 0.1)
    assert (content['segments'][0]['start'], content['segments'][-1]['end']) == (0, 1.2)
    assert list(content['scores']) == LABELS and content['period'] == 0.1
    np.testing.assert_allclose(np.sum([*content['scores'].values()], axis=0), [1] * 12, atol=1e-5)
    assert files[1].read_text().count(' --> ') == len(content['segments'])
    assert Image.open(files[2]).width == 1000
    assert command(capsys, *flags, '--threshold', 0)[1].startswith('00:00:00.000  00:00:0')

    status, out, err = command(capsys, *flags, '--calibrate', clip, '-o', tmp_path / 'none.svg')
    assert (status, out) == (0, '')
    assert 'No label exceeds' in err


def test_labels_stay_text_in_subtitles_and_plots():
    label = '<b>a --> $\\nonsense$\n\n& b'
    timeline = Timeline(
        '$\\x$.mp4', 3700, 2, 1, 0.5, (Segment(label, 59.9996, 3661.5, 0.5),), 1, [1]
    )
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


def test_a_frame_that_outlasts_many_moments_is_encoded_once(simva, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_moments, '_FRAMES_AT_ONCE', 2)
    scorer = scorer_of(simva)
    finder = TimelineFinder(scorer, LABELS, window=0.4)
    counts = frames_encoded(scorer)
    write_video(tmp_path / 'slow.mp4', blotches(8), 2)
    timeline = finder.find(f'{tmp_path}/slow.mp4#t=1,3.5')
    assert (timeline.duration, len(timeline.best_scores), sum(counts)) == (2.5, 25, 5)
