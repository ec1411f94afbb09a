import base64
import gc
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar import Predictor
from mmovar.cli import model_options
from mmovar.encoding.moments import Moments
from mmovar.tasks.watch import feed, watching, webhook
from mmovar.video import iter_frames, probe
from mmovar.video.addresses import without_secrets
from mmovar.video.live import Camera, cameras_of
from mmovar.video.reading import timed_frames
from tests.cameras import PASSWORD, free_port, http_server, rtsp_server, sending_jpegs
from tests.colours import BLUE, GREEN, GREY, RED, colours
from tests.predicting import LABELS, command, predictor_of
from tests.scenes import flashing
from tests.video.footage import sound_of, write_with_sound


@pytest.fixture
def unhurried(monkeypatch):
    """Files come as soon as the model takes them."""
    monkeypatch.setattr(feed.Feed, '_ahead', lambda self, time: 1e-6)


@pytest.fixture
def stop():
    """A test that waits for an alert in vain then ends."""
    event = threading.Event()
    (timer := threading.Timer(120, event.set)).start()
    yield event
    timer.cancel()


def ended(alerts, source=None):
    ends = (it for it in alerts if it.event == 'end' and source in (None, it.source))
    rows = sorted((it.start, it.label, it.time, it.score) for it in ends)
    return [(*row, pytest.approx(score, abs=1e-4)) for *row, score in rows]


def events_of(timeline):
    return [(it.start, it.label, it.end, it.score) for it in timeline.segments]


def until(alerts, event):
    return next(alert for alert in alerts if alert.event == event)


@pytest.mark.parametrize(
    ('model', 'made', 'asked'),
    [
        ('vifi', {}, {}),
        ('mlkd', {}, dict(step=1)),
        ('vifi', dict(fast=True, zoom='2x1'), dict(min_length=1)),
    ],
)
def test_recordings_give_their_timelines_events(model, made, asked, request, tmp_path, unhurried):
    predictor = Predictor(request.getfixturevalue(model), **made)
    videos = [str(flashing(tmp_path / f'{n}.mp4', [2, 5 + n], 9, n)) for n in range(3)]
    first = predictor.timeline(videos[0], LABELS, window=2, **asked)
    asked |= dict(window=2, threshold=float(np.quantile(first.best_scores, 0.7)) * 0.999)
    alerts = list(predictor.watch(videos, LABELS, **asked))
    for video in videos:
        assert ended(alerts, video) == sorted(events_of(predictor.timeline(video, LABELS, **asked)))
    assert len(ended(alerts)) == sum(alert.event == 'start' for alert in alerts) > 0


def test_a_pipe_through_the_command(detector, tmp_path):
    video = flashing(tmp_path / 'a.mp4', [3, 9], 12, seed=99)
    with av.open(video) as source, av.open(stream := tmp_path / 'a.ts', 'w') as target:
        copy = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = copy
            target.mux(packet)
    flags = [sys.executable, '-m', 'mmovar', 'watch', '-', '--model', detector[1]]
    with subprocess.Popen(flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (guard := threading.Timer(120, process.kill)).start()
        # The pipe then stays open, and silent.
        process.stdin.write(stream.read_bytes())
        process.stdin.flush()
        lines = (json.loads(line) for line in process.stdout)
        connected, start, end = itertools.islice(lines, 3)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        guard.cancel()
    event = predictor_of(detector[1]).timeline(video).segments[0]
    assert (connected['event'], start['time'], end['time']) == ('connected', event.start, event.end)
    assert list(start) == ['format', 'event', 'label', 'score', 'source', 'time', 'clock']


def test_an_rtsp_camera_that_goes_and_comes_back(colours_seen, tmp_path, stop, capfd):
    port, shown = free_port(), [GREY]
    address = f'rtsp://admin:{PASSWORD}@127.0.0.1:{port}/cam'
    seen = []

    def noted(alerts):
        for alert in alerts:
            seen.append(alert)
            yield alert

    with closing(colours_seen.watch(address, ['red'], cut=tmp_path / 'cut', stop=stop)) as watch:
        alerts = noted(watch)
        assert 'refused' in until(alerts, 'lost').cause
        with rtsp_server(tmp_path, port, lambda: shown[0]):
            until(alerts, 'connected')
            shown[0] = RED
            first = until(alerts, 'start')
        clip = until(alerts, 'end').clip
        until(alerts, 'lost')
        with rtsp_server(tmp_path, port, lambda: shown[0]):
            second = until(alerts, 'start')
            stop.set()
            assert until(alerts, 'end').start == second.time > first.time
            wrong = colours_seen.watch(address.replace('hunter2', 'x'), ['red'])
            with closing(wrong):
                assert '401' in next(wrong).cause
    pictures = [frame[0, 0] for _, frame in iter_frames(clip)]
    np.testing.assert_allclose([pictures[0], pictures[-1]], [GREY, RED], atol=9)
    assert first.source == f'rtsp://***@127.0.0.1:{port}/cam'
    everything = f'{seen} {capfd.readouterr()} {list((tmp_path / "cut").iterdir())}'
    assert 'hunter' not in everything and 'admin' not in everything


def test_an_http_camera_freezes_and_thaws(colours_seen, monkeypatch, stop):
    monkeypatch.setattr(watching, '_FROZEN_AFTER', 1.5)
    shown = [GREY]
    with http_server(do_GET=sending_jpegs(lambda time: shown[0], 60)) as host:
        alerts = colours_seen.watch(f'http://{host}/video?password={PASSWORD}', ['red'], stop=stop)
        with closing(alerts):
            assert until(alerts, 'frozen').source == f'http://{host}/video?password=***'
            shown[0] = RED
            assert {next(alerts).event for _ in range(2)} == {'thawed', 'start'}


def test_a_slow_model_costs_frames_and_no_event(tmp_path):
    frames = list(timed_frames(colours(tmp_path / 'a.mp4', (RED, 80))))

    def long_ago():
        yield from frames[:2]
        time.sleep(0.1)
        late._origin -= 3600
        yield from frames[2:]

    late = feed.Feed(long_ago(), Moments(Fraction(1, 2)), 16, False, None)
    late._thread.join()
    places = [place for place, _ in late.moments(lambda: True)]
    assert (late.dropped, len(places), sum(place.moments for place in places)) == (17, 3, 20)
    assert [place.frames for place in places] == [(68,), (72,), (76,)]
    told = []
    watching._Health(late, lambda event, **more: told.append((event, more))).check()
    assert told[-1] == ('dropped', dict(frames=17))


def test_memory_is_flat_over_a_day(colours_seen, tmp_path, monkeypatch, unhurried):
    grey, red = timed_frames(colours(tmp_path / 'a.mp4', (GREY, 1), (RED, 1)))
    day, step, blocks = 86_400, 20, []

    def frames(start):
        for second in range(0, day + 1, step):
            if second % (day // 4) == 0:
                gc.collect()
                blocks.append(sys.getallocatedblocks())
            yield (grey if second % 600 else red)._replace(
                time=Fraction(second), end=Fraction(second + step)
            )

    connection = SimpleNamespace(timed_frames=frames)
    monkeypatch.setattr(watching, 'connect', contextmanager(lambda camera: (yield connection)))
    judge = watching.Judge(colours_seen, ['red'], window=4 * step)
    assert sum(it.event == 'end' for it in watching.watch(judge, [Camera('-', '-', 'pipe')])) == 145
    # One object kept for each moment would be 3,240.
    assert blocks[-1] - blocks[1] < 1000


def test_clips_have_the_seconds_before_and_their_sound(colours_seen, tmp_path, unhurried):
    stretches = [BLUE] * 9 + [GREY] * 3 + [RED] * 2 + [GREY] * 3
    write_with_sound(video := tmp_path / 'a.mkv', stretches, loud=(12, 13))
    (end,) = (
        it for it in colours_seen.watch(video, ['red'], cut=tmp_path / 'cut', before=2) if it.clip
    )
    reds = [(time, frame[0, 0, 0]) for time, frame in iter_frames(end.clip)]
    assert min(red for _, red in reds) > 90
    assert [time for time, red in reds if red > 200] == pytest.approx(
        np.arange(2, 4, 1 / 8), abs=0.1
    )
    assert sound_of(end.clip) == pytest.approx((2, 3), abs=0.15)
    colours_seen.timeline(video, ['red']).segments[0].cut(tmp_path / 'b.mp4')
    assert sound_of(tmp_path / 'b.mp4') == pytest.approx((0, 1), abs=0.1)


def test_the_webhook_gets_every_line_despite_failures(
    colours_seen, tmp_path, capsys, monkeypatch, unhurried
):
    monkeypatch.setattr(model_options, 'predictor_of', lambda arguments: colours_seen)
    monkeypatch.setattr(webhook, '_PAUSES', (0, 0, 0))
    answers, got = itertools.cycle([503, 429, 204]), []

    def receive(request):
        body = json.loads(request.rfile.read(int(request.headers['Content-Length'])))
        if (answer := next(answers)) == 204:
            got.append((body, request.headers['Authorization']))
        request.send_response(answer)
        request.end_headers()

    flags = ['watch', colours(tmp_path / 'a.mp4', (RED, 8), (GREEN, 8)), '--labels', 'red', 'green']
    with http_server(do_POST=receive) as host:
        status, out, err = command(capsys, *flags, '--webhook', f'http://me:{PASSWORD}@{host}/')
    lines, login = (
        list(map(json.loads, out.splitlines())),
        base64.b64encode(f'me:{PASSWORD}'.encode()),
    )
    assert (status, err, len(lines)) == (0, '', 6)
    assert got == [(line, f'Basic {login.decode()}') for line in lines]
    with pytest.warns(UserWarning, match="didn't get the connected") as warned:
        assert command(capsys, *flags, '--webhook', f'http://me:{PASSWORD}@{host}/')[0] == 0
        webhook._warn('', lines[0])
    assert PASSWORD not in str([each.message for each in warned])


def test_a_receiver_that_hangs_holds_up_nothing(monkeypatch):
    monkeypatch.setattr(webhook, '_MOST_WAITING', 2)
    monkeypatch.setattr(webhook, '_TO_FINISH', 0)
    release = threading.Event()
    with http_server(do_POST=lambda request: release.wait(60)) as host:
        with (
            pytest.warns(UserWarning) as warned,
            closing(webhook.Webhook(f'http://{host}')) as hook,
        ):
            for number in range(5):
                hook.post(dict(event='start', clock=number))
        release.set()
    assert sorted(str(it.message).split()[7] for it in warned) == [f'{n}:' for n in range(5)]


@given(st.text('XYZ@:/?#&=% ', min_size=1))
def test_no_password_is_shown(password):
    for form in (
        'rtsp://u:{}@h:554/a',
        'http://h/a.cgi?user=u&pwd={}',
        'rtsp://h/user=u_password={}_channel=1',
    ):
        assert not set('XYZ') & set(without_secrets(form.format(password)))


def test_cameras_keep_names_of_their_own():
    given = [
        'RTSP://a:b@h/cam?channel=1',
        'rtsp://a:c@h/cam?channel=1',
        'https://h/0a1b2c3d4e5f6a7b8c/x',
    ]
    names = ['rtsp://***@h/cam?channel=1', 'rtsp://***@h/cam?channel=1 (2)', 'https://h/***/x']
    assert [camera.name for camera in cameras_of(given)] == names
    assert 'a:b' not in repr(cameras_of(given))


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['watch', 'ftp://u:{}@127.0.0.1/a', '--labels', 'a'], 'starts with rtsp://'),
        (['watch', 'u:{}@127.0.0.1/a', '--labels', 'a'], 'no such file'),
        (['watch', '-', '--labels', 'a', 'rtsp://u:{}@127.0.0.1/a'], 'would be a label'),
        (['watch', '-', '--labels', 'a', '--webhook', 'u:{}@127.0.0.1'], 'takes an address'),
        (['watch', '-', '--zoom', 'rtsp://u:{}@127.0.0.1/a', '--labels', 'a'], '--zoom is'),
        (['timeline', 'rtsp://u:{}@127.0.0.1/a', '--labels', 'a'], 'is a URL'),
        (['explain', 'rtsp://u:{}@127.0.0.1/a', '--labels', 'a', '-o', 'a.png'], 'is a URL'),
    ],
)
def test_a_mistake_shows_no_password(arguments, message, capsys):
    status, out, err = command(capsys, *(each.format(PASSWORD) for each in arguments))
    assert (status, out) == (1, '') and message in err and PASSWORD not in err


def test_an_unknown_flag_shows_no_password(capsys):
    with pytest.raises(SystemExit):
        command(capsys, 'watch', '-', f'--webhok=http://u:{PASSWORD}@127.0.0.1/')
    assert '--webhok=http://***@127.0.0.1/' in capsys.readouterr().err


def test_a_stream_without_times_is_saved_at_the_pace_that_it_came(colours_seen, tmp_path, stop):
    with http_server(do_GET=sending_jpegs(lambda time: RED, 3)) as host:
        alerts = colours_seen.watch(f'http://{host}/', ['red'], cut=tmp_path, stop=stop)
        with closing(alerts):
            end = until(alerts, 'end')
    # At FFmpeg's guess of 25 a second, its 15 frames would last 0.6 s.
    assert probe(end.clip).duration > 1


def test_a_pipe_without_video_fails(colours_seen, tmp_path):
    os.mkfifo(pipe := tmp_path / 'pipe')
    threading.Thread(target=pipe.write_text, args=['no video']).start()
    assert [alert.event for alert in colours_seen.watch(pipe, ['red'])] == ['failed']
