import { showLessons } from './lessons.js';
import { marking } from './marks.js';
import { $, api, counted, element, percent, say } from './shared.js';
import { card } from './viewer.js';

const HITS = 12;
const MOST_HITS = 100;
const FIELDS = ['words', 'in', 'after', 'before'];
let shown = null; // The query of the address, once its hits are asked for.
let searching;
let invitation;

export function setUpSearch({ indexed_videos: videos, folders }) {
  $('search').hidden = videos === null;
  invitation = videos === null
    ? 'This server has no archive. Make one with "mmovar index VIDEOS --index DIR", and start it with --index DIR.'
    : `Describe a moment, to find it in ${counted(videos, 'video')}.`;
  $('folders').append(...folders.map((value) => element('option', { value })));
  $('search').onsubmit = (event) => {
    event.preventDefault();
    const filled = FIELDS.map((id) => [id, $(id).value.trim()]).filter(([, value]) => value);
    say($('search-error'), $('words').value.trim() ? null : 'Type what to look for, such as "a person falls".');
    if (!$('words').value.trim()) return;
    const query = String(new URLSearchParams(filled));
    if (query === shown) search();
    else location.hash = `#search?${query}`;
  };
  marking.addEventListener('change', () => shown && search(marking.isByKey));
}

export function showSearch(query) {
  if (query === shown) return;
  shown = query;
  const asked = new URLSearchParams(query);
  for (const id of FIELDS) $(id).value = asked.get(id) ?? '';
  $('narrow').open ||= FIELDS.slice(1).some((id) => asked.has(id));
  search();
}

async function search(movesOn = false) {
  searching?.abort();
  const { signal } = searching = new AbortController();
  const asked = Object.fromEntries([...new URLSearchParams(shown)].filter(([id]) => FIELDS.includes(id)));
  let answer = { hits: [], unsure: [], warnings: [] };
  let marks = [];
  say($('search-error'), null);
  $('search-note').textContent = asked.words ? 'Searching…' : invitation;
  try {
    marks = await showLessons($('search-lessons'), asked.words ? [asked.words] : []);
    // What has been confirmed takes no place from what is new.
    const count = Math.min(HITS + marks.filter((mark) => mark.is_right).length, MOST_HITS);
    if (asked.words) answer = await api('POST', 'search', { ...asked, top_k: count }, { signal });
    signal.throwIfAborted();
    if (asked.words) $('search-note').textContent = summary(answer, asked, marks.length);
  } catch (error) {
    if (signal.aborted) return;
    $('search-note').textContent = '';
    say($('search-error'), error.message);
  }
  const cardOf = (hit) => hitCard({ ...hit, label: asked.words }, marks.length);
  const isAsked = (hit) => answer.unsure.some((each) => each.clip_url === hit.clip_url);
  $('unsure').replaceChildren(...answer.unsure.map(cardOf));
  $('hits').replaceChildren(...answer.hits.filter((hit) => !isAsked(hit)).map(cardOf));
  $('asking').hidden = $('hits-title').hidden = !answer.unsure.length;
  $('keys').hidden = !(marking.isOn && answer.hits.length);
  say($('search-warnings'), answer.warnings.join('\n'));
  if (movesOn) $('search-view').querySelector('.moment:not(.confirmed) .hit')?.focus();
}

function summary({ hits, left_out: leftOut }, asked, marks) {
  const gone = leftOut ? ` ${leftOut} left out, whose videos have changed or gone. Run "mmovar index" again.` : '';
  if (hits.some((hit) => hit.is_match)) return `The best moments for “${asked.words}”${marks ? ', as the marks have taught it' : ''}.${gone}`;
  if (hits.length) return `Nothing like “${asked.words}” was found. These are only the closest moments.${gone}`;
  const isNarrowed = Object.keys(asked).length > 1;
  return gone || (isNarrowed ? 'Nothing was recorded there and then.' : 'The archive has nothing to show. Add videos with "mmovar index".');
}

function hitCard(hit, isTaught) {
  const [, folder, file] = hit.name.match(/^(.*\/)?(.*)$/s);
  const caption = element('span', {}, folder && element('span', { className: 'quiet' }, folder), file);
  const badge = hit.mark && element('span', { className: 'badge is-right' }, 'Right');
  const made = card(hit, { badge, caption, aside: isTaught ? percent(hit.score) : hit.score.toFixed(3) });
  made.classList.toggle('confirmed', Boolean(hit.mark));
  made.classList.toggle('unlike', !hit.is_match && !isTaught);
  return made;
}
