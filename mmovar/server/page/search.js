import { $, api, clock, element, load, say } from './shared.js';

const HITS = 12;
let searching;

export function setUpSearch({ indexed_videos: videos }) {
  $('search').hidden = videos === null;
  $('search-note').textContent = videos === null
    ? 'This server has no archive. Make one with "mmovar index VIDEOS --index DIR", and start it with --index DIR.'
    : `Describe a moment, to find it in ${videos.toLocaleString()} video${videos === 1 ? '' : 's'}.`;
  $('search').onsubmit = (event) => {
    event.preventDefault();
    search($('words').value.trim());
  };
  $('viewer').onclose = () => {
    $('hit-player').removeAttribute('src');
    $('hit-player').load();
  };
}

async function search(words) {
  searching?.abort();
  searching = new AbortController();
  say($('search-error'), words ? null : 'Type what to look for, such as "a person falls".');
  if (!words) return;
  $('search-note').textContent = 'Searching…';
  try {
    const { hits, left_out: leftOut } = await api('POST', 'search', { words, top_k: HITS }, { signal: searching.signal });
    $('hits').replaceChildren(...hits.map(card));
    $('search-note').textContent = hits.length
      ? `The ${hits.length} closest moments to “${words}”, best first. Something is always closest, so look for yourself.`
      : 'The archive is empty. Add videos with "mmovar index".';
    if (leftOut) {
      const rest = hits.length ? `${$('search-note').textContent} ` : '';
      $('search-note').textContent = `${rest}${leftOut} left out, whose videos have changed or gone. Run "mmovar index" again.`;
    }
  } catch (error) {
    if (error.name === 'AbortError') return;
    $('search-note').textContent = '';
    say($('search-error'), error.message);
  }
}

const span = (hit) => `${clock(hit.start)}–${clock(Math.ceil(hit.end))}`;

function card(hit) {
  const picture = element('img', { src: hit.thumbnail_url, alt: '', loading: 'lazy' });
  const button = element(
    'button',
    { className: 'hit', onclick: () => play(hit), title: hit.name },
    element('span', { className: 'thumbnail' }, picture, element('span', { className: 'time' }, span(hit))),
    element(
      'span',
      { className: 'caption' },
      element('span', {}, hit.name),
      element('span', { className: 'quiet' }, hit.score.toFixed(3)),
    ),
  );
  return element('li', {}, button);
}

async function play(hit) {
  const player = $('hit-player');
  const stem = hit.name.split('/').pop().replace(/\.\w+$/, '');
  $('viewer-name').textContent = `${hit.name}, ${span(hit)}`;
  Object.assign($('download'), { href: hit.clip_url, download: `${stem}_${hit.start}s.mp4` });
  say($('viewer-note'), null);
  $('viewer').showModal();
  if (!hit.plays_as_is || !await load(player, `${hit.video_url}#t=${hit.start}`)) {
    say($('viewer-note'), 'Converting this moment for your browser…');
    const plays = await load(player, hit.clip_url);
    say($('viewer-note'), plays ? null : "This video can't be played. It may have been moved since it was indexed.");
  }
  player.play().catch(() => {});
}
