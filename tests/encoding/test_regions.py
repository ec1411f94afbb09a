import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mmovar
from mmovar import Archive, Predictor
from mmovar.encoding.motion import Follower
from mmovar.encoding.regions import Regions
from mmovar.errors import InputError
from mmovar.video import iter_frames, write_video
from tests.colours import GREEN, RED, colour_model
from tests.predicting import LABELS, blotches, command

pytestmark = pytest.mark.usefixtures('empty_store')


def scene(places, colour=RED, side=24, seed=0):
    """A grey picture of 320×180 with noise, and a square at each frame's place, if it has one."""
    frames = np.random.default_rng(seed).normal(99, 3, (len(places), 180, 320, 3)).astype(np.uint8)
    for frame, place in zip(frames, places, strict=True):
        if place:
            frame[place[1] : place[1] + side, place[0] : place[0] + side] = colour
    return frames


def holds(box, x, y):
    return box[0] <= x / 320 <= box[2] and box[1] <= y / 180 <= box[3]


@given(st.integers(0, 280), st.integers(0, 150))
def test_the_box_is_around_what_moves_and_noise_is_nothing(x, y):
    follower = Follower()
    assert follower.follow(scene([None, None])) is None
    box = follower.follow(scene([(x, y), (x + 8, y)]))
    assert holds(box, x + 1, y + 1) and holds(box, x + 31, y + 23) and box[2] - box[0] < 0.2
    assert follower.follow(scene([(x + 8, y)] * 2)) == box and follower.jumps == 1


def test_the_box_stays_with_its_subject_unless_the_camera_moves():
    follower = Follower()
    follower.follow(scene([None, (20, 20)]))
    both = scene([(28, 20)])
    both[0, 100:124, 200:226] = 0
    assert holds(follower.follow(both), 30, 30) and follower.jumps == 1
    assert follower.follow(blotches(1, shape=(23, 40))[:, :180]) is None


@given(st.integers(1, 6), st.integers(2, 5))
def test_tiles_cover_their_zone_and_overlap(across, down):
    zone, *tiles = np.array(Regions.of(['0.2,0.1,0.9,1'], f'{across}X{down}').boxes())
    assert len(tiles) == across * down and tiles[0][3] > tiles[-1][1] - (down - 2)
    np.testing.assert_allclose([*np.min(tiles, 0)[:2], *np.max(tiles, 0)[2:]], zone)


@pytest.mark.parametrize('zone', ['0,0,640,480', '0.5,0.5,0.2,0.2', '0,0,1', 'left', '0,0,nan,1'])
def test_a_zone_that_is_none_is_refused(zone):
    with pytest.raises(InputError, match='The zone'):
        Regions.of([zone])


@pytest.mark.parametrize('model', ['vifi', 'mlkd'])
def test_nothing_outside_a_zone_counts(model, request):
    frames, other = blotches(12, shape=(6, 8)), blotches(12, seed=1, shape=(6, 8))
    inside = np.add.outer(np.arange(48) / 48, np.arange(64) / 32) < 1.15
    other[:, inside] = frames[:, inside]
    zoned = Predictor(request.getfixturevalue(model), zones=[(0, 0, 0.5, 0, 0, 1)], zoom=True)
    for predictor, is_same in ((zoned, True), (Predictor(request.getfixturevalue(model)), False)):
        first, second = (predictor.predict(each, LABELS) for each in (frames, other))
        assert (first == second) == is_same
        first, second = (
            predictor.timeline(it, LABELS, fps=2, window=2, one_shot=True) for it in (frames, other)
        )
        assert (first.best_scores == second.best_scores) == is_same


def test_a_zone_is_the_picture_cut_to_it(vifi):
    frames = np.zeros((4, 40, 100, 3), np.uint8)
    frames[:, :, 50:] = np.array([RED, GREEN, RED, GREEN])[:, None, None]
    zoned = Predictor(vifi, zones='0.5,0,1,1').predict(frames, LABELS)
    assert zoned.independent == pytest.approx(
        Predictor(vifi).predict(frames[:, :, 50:], LABELS).independent
    )


@pytest.mark.parametrize('zoom', [True, '6x4'])
def test_a_zoom_finds_what_is_small_and_says_where(
    zoom, simva, colours_seen, monkeypatch, tmp_path
):
    places = [None] * 6 + [(215 + 4 * (n % 2), 100) for n in range(6)] + [None] * 6
    write_video(path := tmp_path / 'a.mp4', scene(places, side=36), 2)
    assert colours_seen.timeline(path, ['red', 'green']).segments == []
    zoomed = colour_model(simva, monkeypatch, zoom=zoom)
    for _ in ('encoding', 'from the store'):
        timeline = zoomed.timeline(path, ['red'])
        (event,) = timeline.segments
        assert event.label == 'red' and 3 <= event.start <= 4 and holds(event.box, 235, 118)
        assert event.box[2] - event.box[0] < 0.25 and timeline.at(0.9).segments == [event]
    (told,) = (it for it in zoomed.watch(f'{path}#t=2.5,4.5', ['red']) if it.event == 'end')
    assert holds(told.box, 235, 118)


def test_a_prediction_goes_by_what_moves(vifi, encoded):
    frames = scene([(200, 100), (208, 100), (200, 108), (208, 108)])
    left, top, right, bottom = np.rint(
        np.multiply(Follower().follow(frames), (320, 180) * 2)
    ).astype(int)
    zoomed = Predictor(vifi, zoom=True).predict(frames, LABELS)
    assert len(encoded) == 8
    close, whole = (
        Predictor(vifi).predict(it, LABELS) for it in (frames[:, top:bottom, left:right], frames)
    )
    far, near = (
        abs(dict(it.ranking)['jump'] - dict(zoomed.ranking)['jump']) for it in (whole, close)
    )
    assert near < far / 3


@pytest.mark.filterwarnings('ignore:.*too little')
def test_a_checkpoint_and_an_index_remember(site, vifi, tmp_path, capsys):
    flags = ['--model', vifi, '--zone', '0.1,0.2,0.9,0.8', '--zoom', '2x1']
    fitted, video = tmp_path / 'fitted.pth', site[0] / '0.mp4'
    assert (
        command(capsys, 'adapt', site[0], '--events', site[1], '--window', 2, *flags, '-o', fitted)[
            0
        ]
        == 0
    )
    regions = Regions(((0.1, 0.2, 0.9, 0.8),), '2x1')
    assert Predictor(fitted).preprocessor.regions == regions
    (event,) = Predictor(fitted).timeline(video).segments
    assert list(event.box) in np.round(regions.boxes(), 4).tolist()
    assert (
        "can't hold" in command(capsys, 'export', '--model', fitted, '-o', tmp_path / 'a.onnx')[2]
    )

    assert command(capsys, 'index', video, '--index', tmp_path / 'index', *flags)[0] == 0
    Archive(tmp_path / 'index').update([site[0] / '1.mp4'])
    out = command(
        capsys, 'search', '--like', f'{video}#t=2,3', '--index', tmp_path / 'index', '--json'
    )[1]
    hits = list(map(json.loads, out.splitlines()))
    assert all(hit['box'] in np.round(regions.boxes(), 4).tolist() for hit in hits)
    assert len({(hit['video'], hit['start']) for hit in hits}) == len(hits) > 1
    with pytest.raises(InputError, match=r'made with --zone 0\.1,0\.2,0\.9,0\.8 --zoom 2x1'):
        Archive(tmp_path / 'index', zoom=True).update([video])


def test_clips_are_adapted_and_evaluated_through_a_zone(vifi, tmp_path):
    for number in range(12):
        frames = blotches(4, seed=number, shape=(4, 8))
        frames[:, :, 48:] = np.add((90, 90, 90), np.roll((70, 0, number), number % 2))
        write_video(tmp_path / 'clips' / 'ab'[number % 2] / f'{number}.mp4', frames, 4)
    zoned = Predictor(vifi, zones=['0.8,0,1,1'], zoom=True)
    result = mmovar.adapt(tmp_path / 'clips', zoned, group=r'\d+')
    assert result.after.top1.value == 1
    video = tmp_path / 'clips' / 'a' / '0.mp4'
    frames = np.stack([frame for _, frame in iter_frames(video)])
    scores = mmovar.evaluate(tmp_path / 'clips', zoned).trials[0].scores
    assert scores[0, 0] == pytest.approx(
        dict(zoned.predict(frames, ['a', 'b']).ranking)['a'], abs=1e-5
    )
