import { marker, surroundings, verdicts } from './marks.js';
import { load, playSpan, showFrame, unload } from './player.js';
import { $, element, here, run, say, showProgress, span } from './shared.js';

const LONGEST_COPY = 600;
let opening;

export function setUpViewer() {
  // It has an entry in the history, so that Back closes it.
  if (history.state?.viewer) history.replaceState(null, '');
  addEventListener('popstate', () => $('viewer').close());
  $('viewer').onclose = () => {
    if ($('viewer').open) return;
    opening.abort();
    unload($('hit-player'));
    if (history.state?.viewer) history.back();
  };
}

// A picture that opens the moment, with a caption and the verdicts.
export function card(moment, { badge, time = span(moment), caption, aside }) {
  const button = element(
    'button',
    { className: 'hit', onclick: () => view(moment) },
    element(
      'span',
      { className: 'thumbnail' },
      element('img', { src: here(moment.thumbnail_url), alt: '', loading: 'lazy' }),
      badge,
      element('span', { className: 'time' }, time),
    ),
    element('span', { className: 'caption' }, caption, element('span', { className: 'quiet' }, aside)),
  );
  return element('li', { className: 'moment' }, button, verdicts(() => moment));
}

async function view(moment) {
  const player = $('hit-player');
  const { signal } = opening = new AbortController();
  const stem = moment.name.split('/').pop().replace(/\.\w+$/, '');
  let offset = 0; // A copy starts later than its video.
  $('viewer-name').textContent = `${moment.name}, ${span(moment)}`;
  Object.assign($('download'), { href: here(moment.clip_url), download: `${stem}_${moment.start}s.mp4` });
  const seek = (time, { start, end }) => {
    showFrame(player, time - offset);
    $('download').search = new URLSearchParams({ start: start.toFixed(3), end: end.toFixed(3) });
  };
  $('viewer-marker').replaceChildren(marker(moment, moment.duration, seek, () => $('viewer').close()));
  $('toast').togglePopover(false);
  say($('viewer-note'), null);
  history.pushState({ viewer: true }, '');
  $('viewer').showModal();
  try {
    if (!moment.plays_as_is || !await load(player, `${here(moment.video_url)}#t=${moment.start}`)) {
      const around = surroundings(moment, moment.duration);
      around.end = Math.min(around.end, around.start + LONGEST_COPY);
      offset = around.start;
      const copy = await run(`videos/${moment.video_id}/copies`, around, signal, (job) => {
        $('converting').hidden = false;
        showProgress($('converted'), job.progress);
      }).finally(() => { $('converting').hidden = true; });
      if (!await load(player, here(copy.url))) throw new Error("This browser can't play H.264.");
    }
    signal.throwIfAborted();
    playSpan(player, moment.start - offset, moment.end - offset);
  } catch (error) {
    if (!signal.aborted) say($('viewer-note'), error.message);
  }
}
