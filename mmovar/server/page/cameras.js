import { showLessons } from './lessons.js';
import { marking } from './marks.js';
import { $, api, counted, element, here, percent, say } from './shared.js';
import { card } from './viewer.js';

const COLOURS = { live: 'is-right', frozen: 'is-wrong', lost: 'is-wrong', failed: 'is-wrong' };
const tiles = new Map();
const cards = new Map();
const labels = new Set();

export function setUpCameras(info) {
  if (!info.has_cameras) return;
  $('cameras-link').hidden = false;
  marking.addEventListener('change', () => showLessons($('camera-lessons'), [...labels]));
  const poll = async () => {
    if (!$('cameras-view').hidden && !document.hidden) await refresh();
    setTimeout(poll, 1000);
  };
  setTimeout(poll);
}

async function refresh() {
  try {
    const { cameras, events } = await api('GET', 'cameras');
    cameras.forEach(showCamera);
    showEvents(events);
    // Others may be marking too.
    const marks = marking.isOn && events.length ? await api('GET', 'marks') : [];
    for (const each of cards.values()) each.showMark?.(marks);
    say($('cameras-error'), null);
  } catch (error) {
    if ($('cameras-error').hidden) say($('cameras-error'), error.message);
    for (const { state } of tiles.values()) Object.assign(state, { className: 'badge', textContent: 'unknown' });
  }
}

function showCamera(camera) {
  if (!tiles.has(camera.name)) {
    const tile = { picture: element('img', { alt: '' }), state: element('span'), note: element('p', { className: 'quiet' }) };
    const screen = element('span', { className: 'thumbnail' }, tile.picture, tile.state);
    $('cameras').append(element('li', {}, screen, element('p', { className: 'caption' }, camera.name), tile.note));
    tiles.set(camera.name, tile);
  }
  const { picture, state, note } = tiles.get(camera.name);
  Object.assign(state, { className: `badge ${COLOURS[camera.state] ?? ''}`, textContent: camera.state });
  picture.hidden = !camera.has_picture;
  picture.classList.toggle('stale', camera.state !== 'live');
  if (camera.has_picture && picture.complete) picture.src = `${here(camera.picture_url)}?at=${Date.now()}`;
  const cause = camera.cause && camera.cause[0].toUpperCase() + camera.cause.slice(1);
  say(note, cause ?? (camera.dropped ? `${counted(camera.dropped, 'frame')} dropped, since the model fell behind.` : null));
}

// A card that is there stays, with its focus.
function showEvents(events) {
  const known = labels.size;
  for (const event of events.toReversed()) {
    const old = cards.get(event.id);
    labels.add(event.label);
    if (old && old.seconds === event.seconds) continue;
    const made = Object.assign(eventCard(event), { seconds: event.seconds });
    if (old) old.replaceWith(made);
    else $('events').prepend(made);
    cards.set(event.id, made);
  }
  for (const [id, old] of cards) {
    if (!events.some((event) => event.id === id) && cards.delete(id)) old.remove();
  }
  $('no-events').hidden = events.length > 0;
  if (labels.size > known) showLessons($('camera-lessons'), [...labels]);
}

function eventCard({ label, source, score, clock, seconds, moment }) {
  const time = new Date(clock).toLocaleString([], { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit' });
  const caption = element('span', {}, element('b', {}, label), element('br'), element('span', { className: 'quiet' }, source));
  if (!moment) {
    const screen = element('span', { className: 'thumbnail empty' }, seconds === null ? 'Happening now' : 'No clip', element('span', { className: 'time' }, time));
    return element('li', { className: 'moment' }, screen, element('span', { className: 'caption' }, caption));
  }
  const badge = element('span', { hidden: true });
  const made = card({ ...moment, label }, { badge, time, caption, aside: `${seconds.toFixed(1)} s, ${percent(score)}` });
  made.showMark = (marks) => {
    const mark = marks.find((each) => each.content === moment.content && each.label === label);
    badge.className = `badge ${mark?.is_right ? 'is-right' : 'is-wrong'}`;
    say(badge, mark && (mark.is_right ? 'Right' : 'Wrong'));
  };
  return made;
}
