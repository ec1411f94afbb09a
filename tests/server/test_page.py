"""The page, in the system's Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from mmovar.video import probe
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
        wait_until_playing(page, '#hit-player', hit.start if video.suffix == '.mp4' else 0)
        with page.expect_download() as download:
            page.get_by_role('link', name='Download').click()
        assert probe(download.value.path()).duration == hit.end - hit.start
        page.keyboard.press('Escape')
