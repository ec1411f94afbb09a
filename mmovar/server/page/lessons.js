import { marking, offerMarks, undo } from './marks.js';
import { $, api, counted, element, span } from './shared.js';

// What each of some labels has been taught: its marks, its list and its model. Resolves to the marks.
export async function showLessons(place, labels) {
  const asked = place.asked = Symbol();
  const all = marking.isOn && labels.length ? await api('GET', 'marks').catch(() => []) : [];
  const alike = (text) => text.toLowerCase().replace(/\s+/g, ' ');
  const lessons = labels.map((label) => [label, all.filter((mark) => alike(mark.label) === alike(label))]);
  if (asked === place.asked) {
    const wasOpen = place.querySelector('details[open]');
    place.replaceChildren(...lessons.filter(([, marks]) => marks.length).map(([label, marks]) => lesson(label, marks, wasOpen)));
  }
  return lessons.flatMap(([, marks]) => marks);
}

function lesson(label, marks, isOpen) {
  const card = $('lesson').content.firstElementChild.cloneNode(true);
  const right = marks.filter((mark) => mark.is_right).length;
  card.querySelector('summary').textContent = `“${label}” has ${counted(marks.length, 'mark')}: ${right} right, ${marks.length - right} wrong`;
  card.querySelector('details').open = Boolean(isOpen);
  card.querySelector('ol').append(...marks.map((mark) => element(
    'li',
    {},
    element('span', { className: `badge ${mark.is_right ? 'is-right' : 'is-wrong'}` }, mark.is_right ? 'Right' : 'Wrong'),
    element('span', {}, `${mark.name}, ${span(mark)}`),
    element('button', { className: 'plain', onclick: () => undo(mark) }, 'Undo'),
  )));
  offerMarks(card, label);
  return card;
}
