"""The page, in the system's Chromium."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from mmovar.server.cameras import Board
from mmovar.tasks.timeline.judge import Judge
from mmovar.video import iter_frames, probe
from mmovar.video.live import cameras_of
from tests.cameras import free_port
from tests.colours import GREY, RED, colours
from tests.predicting import predictor_of

LABELS = ['<b>run</b>', 'sit down', '<img src=x>']
CHROMIUM = next(filter(None, map(shutil.which, ('chromium', 'google-chrome'))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason='there is no chromium on PATH')
expect.set_options(timeout=60_000)


@pytest.fixture(scope='module')
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, client):
    """A narrow window. No script may fail, nor anything be fetched from elsewhere."""
    url, faults = str(client.base_url), []
    page = browser.new_page(base_url=url, viewport=dict(width=360, height=700))
    page.on('pageerror', lambda error: faults.append(error))
    page.on('request', lambda r: r.url.startswith((url, 'blob:', 'data:')) or faults.append(r.url))
    yield page
    assert page.evaluate('document.documentElement.scrollWidth') <= 360
    page.close()
    assert not faults


def ask(page, video):
    page.goto('/#video')
    expect(page.locator('#model')).to_have_text('simva.pth')
    page.locator('#file').set_input_files(video)
    page.keyboard.type('\n'.join(LABELS))
    page.keyboard.press('Tab')
    page.keyboard.press('Enter')


def search(page, words='run', address='/'):
    page.goto(address)
    page.get_by_role('searchbox').fill(words)
    page.keyboard.press('Enter')
    expect(page.locator('.hit').first).to_be_visible()


def wait_until_playing(page, player, start):
    expect(page.locator(player)).to_have_js_property('videoHeight', 24)
    expect(page.locator(player)).to_have_js_property('played.length', 1)
    assert page.locator(player).evaluate('v => v.played.start(0)') == pytest.approx(start, abs=0.1)


@pytest.mark.parametrize('kind', [0, 1], ids=['mp4', 'avi'])
def test_a_video_gets_a_ranking_a_timeline_and_a_heat_map(page, kind, footage, simva):
    ask(page, footage[kind])
    expect(page.locator('#tracks .name')).to_have_text(LABELS)
    assert sorted(page.locator('#bars .name').all_inner_texts()) == sorted(LABELS)
    expect(page.locator('#file-name')).to_have_text(footage[kind].name)
    expect(page.locator('#heat-map')).to_be_visible()

    timeline = predictor_of(simva).timeline(footage[kind], LABELS)
    scores = timeline.best_scores
    for threshold in (1, round(sum(scores) / len(scores), 2), 0):
        page.get_by_label('Threshold').fill(str(threshold))
        segments = timeline.at(threshold).segments
        names = [f'Play {s.label}, {s.start:.1f} to {s.end:.1f} seconds' for s in segments]
        expect(page.locator('.segment')).to_have_count(len(names))
        for name in names:
            expect(page.get_by_title(name, exact=True)).to_have_count(1)
    page.get_by_role('button', name=names[-1]).press('Enter')
    wait_until_playing(page, '#player', segments[-1].start)


def test_work_can_be_cancelled_and_errors_say_what_to_do(page, footage, gate, tmp_path):
    ask(page, footage[0])
    expect(page.locator('#progress')).to_have_js_property('value', 0.5)
    with page.expect_response(lambda answer: answer.request.method == 'DELETE') as cancelled:
        page.get_by_role('button', name='Cancel').click()
    assert cancelled.value.json()['state'] == 'cancelled'
    expect(page.locator('#work')).to_be_hidden()

    (notes := tmp_path / 'notes.mp4').write_text('No video.')
    page.locator('#file').set_input_files(notes)
    expect(page.locator('#video-error')).to_contain_text("The video can't be used")


def test_cancel_stops_the_job_while_an_answer_is_half_read(page, footage, gate):
    page.add_init_script("""
        const json = Response.prototype.json;
        Response.prototype.json = function () {
          if (!this.url.includes('wait=')) return json.call(this);
          document.title = 'Reading';
          return new Promise((_, fail) => document.addEventListener('click', fail));
        };
    """)
    ask(page, footage[0])
    expect(page).to_have_title('Reading')
    with page.expect_response(lambda answer: answer.request.method == 'DELETE') as cancelled:
        page.get_by_role('button', name='Cancel').click()
    assert cancelled.value.json()['state'] == 'cancelled'


def test_hits_play_from_their_moment_and_download(page, archive, footage):
    page.goto('/')
    page.get_by_role('searchbox').fill('<i>run</i>')
    page.keyboard.press('Enter')
    expect(page.locator('#search-note')).to_contain_text('“<i>run</i>”')
    hits = archive.search('<i>run</i>', top_k=12)
    expect(page.locator('.hit img').first).to_have_js_property('naturalHeight', 270)
    for video in footage:
        hit = max((hit for hit in hits if hit.video == str(video)), key=lambda hit: hit.start)
        page.locator('.hit').nth(hits.index(hit)).press('Enter')
        expect(page.locator('#viewer-name')).to_have_text(re.compile(re.escape(video.name)))
        wait_until_playing(
            page, '#hit-player', hit.start if video.suffix == '.mp4' else min(hit.start, 3)
        )
        with page.expect_download() as download:
            page.get_by_role('link', name='Download').click()
        assert probe(download.value.path()).duration == hit.end - hit.start
        page.keyboard.press('Escape')
        page.wait_for_function('() => !history.state')


def test_a_search_has_an_address_and_back_closes_the_player(page):
    search(page, 'run & jump')
    assert page.url.endswith('/#search?words=run+%26+jump')
    page.get_by_role('link', name='Try a video').click()
    page.locator('#labels').fill('跑步')
    page.reload()
    expect(page.locator('#labels')).to_have_value('跑步')
    page.go_back()
    page.locator('.hit').first.click()
    expect(page.locator('#viewer')).to_be_visible()
    page.go_back()
    expect(page.locator('#viewer')).to_be_hidden()
    expect(page.get_by_role('searchbox')).to_have_value('run & jump')
    page.get_by_text('Narrow by').click()
    page.get_by_label('Recorded before').fill('2001-01-01T00:00')
    page.get_by_role('button', name='Search').click()
    expect(page.locator('#search-note')).to_have_text('Nothing was recorded there and then.')


def test_hits_are_marked_trimmed_undone_and_saved(page, archive):
    search(page)
    page.locator('.hit').first.press('n')
    expect(page.locator('.lesson summary')).to_contain_text('0 right, 1 wrong')
    expect(page.locator('#unsure .hit').first).to_be_focused()
    page.keyboard.press('Enter')
    expect(page.locator('#hit-player')).to_have_js_property('played.length', 1)
    handle = page.get_by_role('slider', name='End')
    box, (low, high, end) = (
        handle.bounding_box(),
        handle.evaluate('it => [+it.min, +it.max, +it.value]'),
    )
    step, middle = (box['width'] - 14) / (high - low), box['y'] + box['height'] / 2
    page.mouse.move(box['x'] + 7 + (end - low) * step, middle)
    page.mouse.down()
    page.mouse.move(box['x'] + 7 + (end - low - 0.5) * step, middle)
    page.mouse.up()
    page.keyboard.press('y')
    expect(page.locator('.lesson summary')).to_contain_text('1 right, 1 wrong')
    assert archive.marks.of('run')[0].end == pytest.approx(end - 0.5)
    page.get_by_role('button', name='Save as a model').click()
    expect(page.locator('.saved')).to_contain_text('marks/models/run_1.safetensors')
    with page.expect_download() as download:
        page.get_by_role('link', name='Download the list').click()
    assert download.value.path().read_text().count('run"') == 2
    page.keyboard.press('u')
    expect(page.locator('.lesson summary')).to_contain_text('0 right, 1 wrong')


def test_a_segment_stops_at_its_end_and_is_marked(page, footage, archive):
    page.route(
        '**/segments?*', lambda route: route.fulfill(json=[dict(label=LABELS[1], start=1, end=2)])
    )
    ask(page, footage[0])
    page.locator('.segment').click()
    page.wait_for_function(
        '() => player.paused && player.currentTime > 1.9 && player.currentTime < 2'
    )
    page.locator('.segment').click()
    page.locator('#player').evaluate('it => { it.currentTime = 3; }')
    page.wait_for_function('() => player.currentTime > 3.5')
    page.get_by_role('button', name='Right').click()
    expect(page.locator('.lesson summary')).to_contain_text('“sit down” has 1 mark')
    assert probe(archive.marks.of()[0].video).duration == 1


def test_what_cannot_be_used_is_said_in_view(page, footage, tmp_path):
    page.goto('/#video')
    expect(page.locator('#model')).to_have_text('simva.pth')
    page.locator('#labels').fill('\n'.join(['z q ' * 70, *map(str, range(13))]))
    page.locator('#file').set_input_files(footage[0])
    expect(page.locator('#bars li')).to_have_count(14)
    expect(page.locator('#video-warnings')).to_contain_text('tokens')
    expect(page.locator('#timeline-note')).to_contain_text('12 strongest of 14')
    browser = page.context.new_cdp_session(page)
    for files, message in (([tmp_path], 'That is a folder'), (footage, 'the first of 2')):
        data = dict(items=[], files=list(map(str, files)), dragOperationsMask=1)
        for kind in ('dragEnter', 'dragOver', 'drop'):
            browser.send('Input.dispatchDragEvent', dict(type=kind, x=100, y=30, data=data))
        expect(page.locator('#toast')).to_contain_text(message)
    (notes := tmp_path / 'notes.mp4').write_text('No video.')
    page.locator('#file').set_input_files(notes)
    expect(page.locator('#video-error')).to_be_in_viewport()
    expect(page.locator('#drop')).to_be_visible()


def test_cameras_show_their_state_and_events_that_can_be_marked(
    browser, serving, archive, colours_seen, tmp_path
):
    video = colours(tmp_path / 'door.mp4', (GREY, 8), (RED, 8), (GREY, 4))
    cameras = cameras_of([video, f'rtsp://me:secret@127.0.0.1:{free_port()}/a'])
    with serving(archive, board=Board(Judge(colours_seen, ['red']), cameras)) as client:
        page = browser.new_page(base_url=str(client.base_url))
        page.goto('/')
        expect(page.locator('#cameras .badge')).to_have_text(['finished', 'lost'])
        expect(page.locator('#cameras img').first).to_have_js_property('naturalHeight', 360)
        page.locator('#events .hit').click()
        expect(page.locator('#hit-player')).to_have_js_property('played.length', 1)
        page.keyboard.press('y')
        expect(page.locator('#events .badge')).to_have_text('Right')
        page.reload()
        expect(page.locator('#events .badge')).to_have_text('Right')
        assert 'secret' not in page.content()
        page.close()
    frames = [frame[0, 0, 0] > 200 for _, frame in iter_frames(archive.marks.of('red')[0].video)]
    assert len(frames) == 8 and sum(frames) >= 7


@pytest.mark.skipif(not shutil.which('nginx'), reason='there is no nginx on PATH')
def test_behind_nginx_under_a_prefix(browser, serving, archive, footage, tmp_path):
    port, token = free_port(), 'a' * 16
    folders = ' '.join(
        f'{it}_temp_path {tmp_path};' for it in ('client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi')
    )
    with serving(archive, token=token) as client:
        place = f'location /tools/mmovar/ {{ proxy_pass {client.base_url}/; }}'
        (tmp_path / 'nginx.conf').write_text(
            f'daemon off; master_process off; pid {tmp_path}/pid; events {{}} '
            f'http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; {place} }} }}'
        )
        with subprocess.Popen(['nginx', '-e', 'stderr', '-c', tmp_path / 'nginx.conf']) as nginx:
            try:
                for _ in range(200):
                    with suppress(OSError), socket.create_connection(('127.0.0.1', port)):
                        break
                    time.sleep(0.05)
                page, url = browser.new_page(), f'http://127.0.0.1:{port}/tools/mmovar/'
                page.goto(f'{url}?token={token}#search?words=run')
                expect(page.locator('.hit img').first).to_have_js_property('naturalHeight', 270)
                assert page.url == f'{url}#search?words=run'
                assert [it['path'] for it in page.context.cookies()] == ['/tools/mmovar']
                page.get_by_role('link', name='Try a video').click()
                page.locator('#labels').fill('run')
                page.locator('#file').set_input_files(footage[1])
                expect(page.locator('#bars li')).to_have_count(1)
                expect(page.locator('#player')).to_have_js_property('videoHeight', 24)
                page.close()
            finally:
                nginx.terminate()
