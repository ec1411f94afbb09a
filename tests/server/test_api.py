import io
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import av
import httpx
import numpy as np
import pytest
from PIL import Image

from mmovar import Archive, Predictor
from mmovar.server import analysis, jobs, uploads, video_routes
from mmovar.video import probe, read_frames, write_video
from tests.predicting import LABELS, blotches, command, predictor_of

TOKEN = 'sixteen_letters_'


def upload(client, video):
    return '/api/uploads/' + client.post('/api/uploads', content=video.read_bytes()).json()['id']


def start(client, video_url, **asked):
    return client.post(f'{video_url}/analyses', json={'labels': LABELS, **asked})


def finish(client, started):
    return client.get(f'/api/jobs/{started.json()["id"]}', params=dict(wait=60)).json()


def held(folder):
    return [path for path in folder.glob('mmovar-*/**/*') if path.is_file()]


def test_an_analysis_is_what_the_commands_give(client, simva, footage, tmp_path):
    url = upload(client, footage[0])
    result = finish(client, start(client, url, threshold=0))['result']
    timeline = predictor_of(simva).timeline(footage[0], LABELS, threshold=0)
    assert result['timeline'] == timeline.to_dict() | dict(video=url.rpartition('/')[2])
    half = float(np.median(timeline.best_scores))
    again = client.get(f'{url}/segments', params=dict(threshold=half)).json()
    assert again == timeline.at(half).to_dict()['segments'] != result['timeline']['segments']
    ranking = Predictor(simva).predict(footage[0], LABELS).ranking
    assert [(each['label'], each['score']) for each in result['predictions']] == list(ranking)
    assert result['heat_map'].startswith('data:image/png;base64,iVBOR')
    assert held(tmp_path) and client.delete(url).status_code == 204 and not held(tmp_path)
    assert start(client, url).status_code == 404


def test_a_fast_server_answers_as_a_fast_predictor(serving, simva, footage):
    with serving(fast=True) as client:
        result = finish(client, start(client, upload(client, footage[0])))['result']
    ranking = Predictor(simva, fast=True).predict(footage[0], LABELS).ranking
    assert [(each['label'], each['score']) for each in result['predictions']] == list(ranking)
    assert ranking != Predictor(simva).predict(footage[0], LABELS).ranking
    assert result['heat_map']


def test_eight_clients_each_get_their_own_answers(client, archive, simva, tmp_path):
    def ask(number):
        video, labels = tmp_path / f'{number}.mp4', [f'label {number}', 'run']
        write_video(video, blotches(8, number), 8)
        answer = client.post('/api/predict', params=dict(label=labels), content=video.read_bytes())
        hits = client.post('/api/search', json=dict(words=labels[0])).json()['hits']
        return video, labels, answer.json()['predictions'], hits

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, range(8)))
    predictor = Predictor(simva)
    for video, labels, predictions, hits in answers:
        expected = predictor.predict(video, labels).ranking
        assert [(each['label'], each['score']) for each in predictions] == list(expected)
        assert hits[0]['score'] == round(archive.search(labels[0])[0].score, 5)
    assert not held(tmp_path)


def test_a_hit_has_its_picture_its_clip_and_its_file(client, footage, tmp_path):
    hits = client.post('/api/search', json=dict(words='run')).json()['hits']
    hit = next(hit for hit in hits if hit['name'] == 'old.avi')
    assert Image.open(io.BytesIO(client.get(hit['thumbnail_url']).content)).height == 270
    (clip := tmp_path / 'clip.mp4').write_bytes(client.get(hit['clip_url']).content)
    assert (probe(clip).codec, probe(clip).duration) == ('h264', hit['end'] - hit['start'])
    part = client.get(hit['video_url'], headers={'Range': 'bytes=4-9'})
    assert part.content == footage[1].read_bytes()[4:10]


def test_a_request_cannot_name_a_file(client, footage, tmp_path):
    (listing := tmp_path / 'labels.txt').write_text('secret\nwords\n')
    labels = [str(listing), 'k400']
    for label in labels:
        answer = client.post(
            '/api/predict', params=dict(label=label), content=footage[0].read_bytes()
        )
        assert [each['label'] for each in answer.json()['predictions']] == [label]
    assert start(client, upload(client, footage[0]), labels=str(listing)).status_code == 422
    playlist = client.post('/api/uploads', content=f"ffconcat version 1.0\nfile '{footage[1]}'")
    assert 'playlist' in playlist.json()['detail'] and str(tmp_path) not in playlist.text
    for path in (f'/api/videos/{footage[1]}', '/api/videos/old.avi', '/%2e%2e/app.py'):
        assert client.get(path).status_code == 404


def test_limits_are_refused_in_one_line(client, footage, tmp_path, monkeypatch):
    url = upload(client, footage[0])
    monkeypatch.setattr(uploads, 'MOST_UPLOADS', 1)
    refusals = [
        (client.post('/api/uploads', content=bytes(10**6 + 1)), 413, '1 MB'),
        (client.post('/api/uploads', content=iter([b'a'])), 411, 'Content-Length'),
        (client.post('/api/uploads', content=b'a'), 429, 'already holds'),
        (start(client, url, labels=['a'] * 201), 422, 'at most 200 labels'),
        (start(client, url, labels=['a' * 301]), 422, 'limit of 300 characters'),
        (client.post('/api/uploads', files=dict(video=b'a')), 415, '--data-binary'),
        (client.post('/api/search', data=dict(words='a')), 422, 'application/json'),
        (start(client, url, labels=[]), 422, 'labels'),
        (start(client, url, windw=2), 422, 'windw'),
    ]
    for answer, status, words in refusals:
        assert answer.status_code == status and words in answer.json()['detail']
    assert len(held(tmp_path)) == 1


def test_the_queue_is_limited_and_jobs_can_be_cancelled(client, footage, gate):
    url = upload(client, footage[0])
    *others, last = (start(client, url) for _ in range(jobs.MOST_WAITING))
    assert start(client, url).status_code == 429
    for job in others:
        assert client.delete(f'/api/jobs/{job.json()["id"]}').json()['state'] == 'cancelled'
    gate.set()
    scores = finish(client, last)['result']['timeline']['scores']
    assert list(scores) == LABELS
    assert finish(client, others[0])['result'] is None


def test_uploads_go_when_idle_and_when_the_server_stops(
    serving, footage, tmp_path, monkeypatch, gate
):
    monkeypatch.setattr('mmovar.server.app._SECONDS_BETWEEN_SWEEPS', 0.01)
    with serving() as client:
        job = start(client, upload(client, footage[0]))
        with monkeypatch.context() as patch:
            patch.setattr(uploads, 'IDLE_SECONDS', -1)
            assert finish(client, job).get('state') != 'done' and not held(tmp_path)
        start(client, upload(client, footage[0]))
        assert held(tmp_path)
    assert not any(tmp_path.glob('mmovar-*'))


@pytest.mark.parametrize(
    ('headers', 'status'),
    [
        ({'Host': 'localhost:1', 'Origin': 'http://localhost:1'}, 200),
        ({'Host': '[::1]:1'}, 200),
        ({'Host': 'example.test'}, 400),
        ({'Host': '127.0.0.1.example.test'}, 400),
        ({'Origin': 'http://example.test'}, 403),
        ({'Origin': 'null'}, 403),
        ({'Host': 'localhost:1', 'Origin': 'http://localhost:2'}, 403),
        ({'Sec-Fetch-Site': 'cross-site'}, 403),
        ({'Origin': 'http://proxy.test', 'X-Mmovar': '1'}, 200),
        ({'Sec-Fetch-Site': 'cross-site', 'X-Mmovar': '1'}, 403),
    ],
)
def test_host_and_origin_are_checked(serving, headers, status):
    with serving() as client:
        assert client.get('/api/info', headers=headers).status_code == status


def test_with_a_token_everything_needs_it(serving):
    with serving(token=TOKEN, names=['Lab']) as client:
        for path in ('/', '/api/info', '/openapi.json', '/?token=wrong', '/?token=é'):
            assert client.get(path).status_code == 401
        assert '<h1>' in client.get('/?token=wrong', headers=dict(Accept='text/html')).text
        bearer = {'Authorization': f'Bearer {TOKEN}', 'Host': 'lab:80'}
        assert '/api/predict' in client.get('/openapi.json', headers=bearer).json()['paths']
        assert client.get(f'/?token={TOKEN}').headers['location'] == './'
        assert client.get('/api/info').json()['indexed_videos'] is None


def test_a_short_token_is_refused(capsys, monkeypatch):
    monkeypatch.setenv('MMOVAR_TOKEN', 'short')
    status, _, err = command(capsys, 'serve')
    assert status == 1 and 'MMOVAR_TOKEN needs 16' in err


def test_the_command_makes_a_token_and_a_hang_up_leaves_nothing(simva, footage, tmp_path):
    line = [sys.executable, '-m', 'mmovar', 'serve', '--model', simva, '--port', '0']
    settings = os.environ | dict(TMPDIR=str(tmp_path), MMOVAR_TOKEN='')
    hang_ups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # Also under nohup.
    with subprocess.Popen(
        line, env=settings, stderr=subprocess.PIPE, text=True, preexec_fn=hang_ups
    ) as server:
        try:
            link = next(each.split()[1] for each in server.stderr if each.startswith('Open '))
            with httpx.Client(
                base_url=link.partition('/?')[0], trust_env=False, timeout=60
            ) as user:
                assert user.get('/api/info').status_code == 401
                assert user.get(link, follow_redirects=True).status_code == 200
                upload(user, footage[0])
            assert held(tmp_path)
        finally:
            server.send_signal(signal.SIGHUP)
    assert not held(tmp_path)


def test_a_replaced_video_never_shows_its_old_footage(serving, vifi, tmp_path):
    def shade(client):
        (hit, *_) = client.post('/api/search', json=dict(words='run')).json()['hits']
        (tmp_path / 'got.mp4').write_bytes(client.get(hit['clip_url']).content)
        return hit['clip_url'], round(read_frames(tmp_path / 'got.mp4', [0]).mean(), -1)

    write_video(path := tmp_path / 'footage/a.mp4', np.full((8, 16, 16, 3), 50, np.uint8), 4)
    (archive := Archive(tmp_path / 'index', model=vifi)).update([path])
    with serving(archive) as client:
        old_url, _ = shade(client)
        write_video(path, np.full((8, 16, 16, 3), 200, np.uint8), 4)
        assert client.post('/api/search', json=dict(words='run')).json()['hits'] == []
        archive.update([path])
        assert (client.get(old_url).status_code, shade(client)[1]) == (404, 200)


def test_a_file_whose_clock_starts_late_is_played_from_a_copy(client, footage, tmp_path):
    with av.open(footage[0]) as source, av.open(late := tmp_path / 'late.mp4', 'w') as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            shift = int(60 / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
            target.mux(packet)
    answers = [client.post('/api/uploads', content=it.read_bytes()) for it in (footage[0], late)]
    assert [answer.json()['plays_as_is'] for answer in answers] == [True, False]


def test_warnings_reach_the_client_each_time(client, footage, tmp_path):
    (short := tmp_path / 'short.avi').write_bytes(footage[1].read_bytes()[:-3000])
    url = upload(client, short)
    for _ in range(2):
        first, second = finish(client, start(client, url, labels=['z q ' * 70]))['result'][
            'warnings'
        ]
        assert first.startswith('The video is cut short') and 'tokens' in second
    assert (
        'tokens' in client.post('/api/search', json=dict(words='z q ' * 70)).json()['warnings'][0]
    )


@pytest.mark.parametrize(('error', 'status'), [(KeyError(), 500), (OSError(28, 'Full'), 507)])
def test_a_failure_of_the_server_is_not_the_clients(
    error, status, client, archive, footage, monkeypatch
):
    monkeypatch.setattr(analysis, 'predict', Mock(side_effect=error))
    monkeypatch.setattr(archive, 'search', Mock(side_effect=error))
    predicted = client.post('/api/predict?label=a', content=footage[0].read_bytes())
    searched = client.post('/api/search', json=dict(words='a'))
    assert [(it.status_code, 'server' in it.json()['detail']) for it in (predicted, searched)] == [
        (status, True)
    ] * 2


def test_work_stops_when_its_client_leaves(client, footage, monkeypatch):
    stopped = threading.Semaphore(0)

    def endless(*arguments):
        try:
            while True:
                arguments[-1](0.5)
                time.sleep(0.01)
        finally:
            stopped.release()

    monkeypatch.setattr(analysis, 'predict', endless)
    monkeypatch.setattr(video_routes, 'write_playable', endless)
    hit = client.post('/api/search', json=dict(words='run')).json()['hits'][0]
    for method, url, body in (
        ('POST', '/api/predict?label=a', footage[0].read_bytes()),
        ('GET', hit['clip_url'], None),
    ):
        with pytest.raises(httpx.ReadTimeout):
            client.request(method, url, content=body, timeout=1)
        assert stopped.acquire(timeout=60)


def test_a_hits_copy_is_small_and_made_once(serving, vifi, tmp_path):
    write_video(path := tmp_path / 'footage/one/a.mp4', blotches(3, shape=(75, 100)), 1)
    (archive := Archive(tmp_path / 'index', model=vifi)).update([path])
    with serving(archive) as client:
        write_video(later := tmp_path / 'footage/two/a.mp4', blotches(3), 1)
        archive.update([later])
        assert client.get('/api/info').json()['folders'] == ['one', 'two']
        hits = client.post('/api/search', json={'words': 'run', 'in': 'one'}).json()['hits']
        assert {hit['name'] for hit in hits} == {'one/a.mp4'}
        assert (
            client.post('/api/search', json={'words': 'run', 'in': str(tmp_path)}).status_code
            == 422
        )
        files = set()
        for _ in range(2):
            job = finish(
                client, client.post(f'{hits[0]["video_url"]}/copies', json=dict(start=0, end=2))
            )
            (tmp_path / 'got.mp4').write_bytes(client.get(job['result']['url']).content)
            files |= {file.stat().st_ino for file in held(tmp_path)}
        assert (probe(tmp_path / 'got.mp4').height, len(files)) == (480, 1)


def test_people_mark_at_once_and_an_uploads_mark_outlives_it(client, archive, footage):
    hit = client.post('/api/search', json=dict(words='run')).json()['hits'][0]

    def mark(video, start, label='../../run'):
        asked = dict(video_id=video, label=label, start=start, end=start + 0.5, is_right=start < 3)
        return client.post('/api/marks', json=asked)

    with ThreadPoolExecutor(8) as pool:
        assert {
            it.status_code
            for it in pool.map(partial(mark, hit['video_id']), np.arange(0, 6, 0.5).tolist())
        } == {201}
    url = upload(client, footage[1])
    first, corrected = (mark(url.rpartition('/')[2], at).json() for at in (2.9, 3))
    assert (first['start'], first['is_right'], corrected['is_right']) == (2.9, True, False)
    assert [mark(*it).status_code for it in ((hit['video_id'], 99), (str(footage[0]), 1))] == [
        422,
        404,
    ]
    client.delete(url)
    assert len(client.get('/api/marks').json()) == 13
    rows = client.get('/api/marks.csv').text.splitlines()
    assert len(rows) == 14 and probe(rows[-1].split('"')[1]).duration == 0.5
    saved = client.post('/api/models', json=dict(label='../../run')).json()['file']
    assert saved == 'marks/models/run_1.safetensors'
    assert Predictor(archive.marks.folder.parent / saved).description.classes == ('../../run',)
