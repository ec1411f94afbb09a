import { $, api, clock, element, say, span } from './shared.js';

const SHORTEST = 0.1;
const made = []; // This page's own marks, for undoing.
let hiding;

export const marking = Object.assign(new EventTarget(), { isOn: false, isByKey: false });

export function setUpMarks(info) {
  marking.isOn = info.takes_marks;
  $('undo').onclick = () => made.length && undo(made.at(-1));
  addEventListener('pointerdown', () => { marking.isByKey = false; });
  addEventListener('keydown', (event) => {
    marking.isByKey = true;
    if (!marking.isOn || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (event.target.matches('textarea, select, input:not([type=range])')) return;
    const key = event.key.toLowerCase();
    const place = event.target.closest('dialog, .moment') ?? document.querySelector('section:not([hidden]) .marker');
    if (key === 'u' && made.length) undo(made.at(-1));
    if (key === 'y' || key === 'n') place?.querySelector(key === 'y' ? '.right' : '.wrong')?.click();
  });
}

export function toast(message, canUndo = false) {
  say($('toast-text'), message);
  $('undo').hidden = !canUndo;
  // Shown anew, it lies above a dialog that was opened since.
  $('toast').togglePopover(false);
  $('toast').showPopover();
  clearTimeout(hiding);
  hiding = setTimeout(() => $('toast').togglePopover(false), 8000);
}

export async function undo(mark) {
  made.splice(0, made.length, ...made.filter((each) => each.id !== mark.id));
  try {
    await api('DELETE', `marks/${mark.id}`);
  } catch (error) {
    made.push(mark);
    return toast(error.message);
  }
  toast(`Taken back: ${mark.is_right ? 'right' : 'wrong'} for ${mark.name}, ${span(mark)}.`);
  marking.dispatchEvent(new Event('change'));
}

// `moment` gives the video's id, the label, the start and the end at the time of the click.
export function verdicts(moment, done = () => {}) {
  const buttons = [['right', 'Right', 'Y'], ['wrong', 'Wrong', 'N']].map(([kind, text, key]) => element('button', {
    type: 'button',
    className: `verdict ${kind}`,
    title: `Mark as ${kind} (${key})`,
    ariaKeyShortcuts: key,
    onclick: async () => {
      if (group.ariaBusy) return;
      group.ariaBusy = 'true';
      const { video_id, label, start, end } = moment();
      try {
        const mark = await api('POST', 'marks', { video_id, label, start, end, is_right: kind === 'right' });
        made.push(mark);
        toast(`Marked as ${kind} for “${label}”.`, true);
        done();
        marking.dispatchEvent(new Event('change'));
      } catch (error) {
        toast(`Not marked. ${error.message}`);
      }
      group.ariaBusy = null;
    },
  }, text));
  const group = element('div', { className: 'verdicts', hidden: !marking.isOn }, ...buttons);
  return group;
}

// The seconds around a moment into which its ends can be dragged.
export function surroundings({ start, end }, duration) {
  const room = Math.min(Math.max((end - start) / 2, 3), 30);
  return { start: Math.max(Math.floor(start - room), 0), end: Math.min(Math.ceil(end + room), duration ?? end) };
}

// A bar with a handle at each end of the moment, and the verdicts on what lies between them.
export function marker(moment, duration, seek, done) {
  const around = surroundings(moment, duration);
  const times = element('output');
  const bar = element('div', { className: 'trim' });
  const chosen = { ...moment };
  const share = (time) => `${100 * (Math.min(time, around.end) - around.start) / (around.end - around.start)}%`;
  const show = () => {
    bar.style.setProperty('--from', share(chosen.start));
    bar.style.setProperty('--to', share(chosen.end));
    times.textContent = `${clock(chosen.start, true)} to ${clock(chosen.end, true)}`;
  };
  for (const [end, name] of [['start', 'Start'], ['end', 'End']]) {
    const handle = element('input', { type: 'range', min: around.start, max: around.end, step: SHORTEST, ariaLabel: name });
    handle.value = chosen[end];
    handle.oninput = () => {
      const asked = handle.valueAsNumber;
      chosen[end] = end === 'start' ? Math.max(Math.min(asked, chosen.end - SHORTEST), 0) : Math.max(asked, chosen.start + SHORTEST);
      handle.value = chosen[end];
      show();
      seek(chosen[end], chosen);
    };
    bar.append(handle);
  }
  show();
  const question = element('span', {}, 'Is this ', element('b', {}, moment.label), ', from ', times, '?');
  return element('div', { className: 'marker', hidden: !marking.isOn }, bar, question, verdicts(() => chosen, done));
}

// Wires a place's buttons for a label's list and model.
export function offerMarks(place, label) {
  const link = place.querySelector('a');
  link.href = `./api/marks.csv?${new URLSearchParams({ label })}`;
  const button = place.querySelector('.save');
  button.onclick = async () => {
    button.disabled = true;
    say(place.querySelector('.saved'), 'Saving…');
    const outcome = await api('POST', 'models', { label }).then(
      ({ file }) => `Saved on the server as ${file}. Give it to timeline or watch as --model.`,
      (error) => error.message,
    );
    say(place.querySelector('.saved'), outcome);
    button.disabled = false;
  };
}
