import { marking } from './marks.js';
import { $, clock, element, percent } from './shared.js';

const MOST_TRACKS = 12;
const CURVE_POINTS = 600;
const COLOURS = 6;

const highest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function curve(row) {
  const size = Math.ceil(row.length / CURVE_POINTS);
  const points = [];
  for (let start = 0; start < row.length; start += size) {
    points.push([100 * (start + size / 2) / row.length, 100 - 100 * highest(row.slice(start, start + size))]);
  }
  const outline = [[0, 100], [0, points[0][1]], ...points, [100, points.at(-1)[1]], [100, 100]];
  const area = element('div', { className: 'curve' });
  area.style.clipPath = `polygon(${outline.map(([x, y]) => `${x}% ${y}%`)})`;
  return area;
}

export function showTimeline(timeline, labels, play, segmentsAt) {
  const peaks = new Map(labels.map((label) => [label, highest(timeline.scores[label])]));
  const best = labels.toSorted((a, b) => peaks.get(b) - peaks.get(a)).slice(0, MOST_TRACKS);
  const lanes = new Map();
  $('tracks').replaceChildren(...labels.filter((label) => best.includes(label)).map((label) => {
    lanes.set(label, element('div', { className: 'segments' }));
    return element(
      'div',
      { className: `track ${colourOf(label, labels)}` },
      element('span', { className: 'name' }, label),
      element('div', { className: 'lane' }, curve(timeline.scores[label]), lanes.get(label)),
    );
  }));
  $('length').textContent = clock(timeline.duration);

  if (!$('threshold').oninput) $('threshold').value = Math.min(timeline.threshold, 0.99);
  $('threshold').oninput = async () => {
    const { valueAsNumber: threshold, oninput: mine } = $('threshold');
    $('threshold-value').textContent = percent(threshold);
    const segments = await segmentsAt(threshold).catch((error) => {
      $('timeline-note').textContent = error.message;
    });
    // A later move of the slider, or another analysis, may have answered first.
    if (!segments || threshold !== $('threshold').valueAsNumber || mine !== $('threshold').oninput) return;
    lanes.forEach((lane) => lane.replaceChildren());
    for (const segment of segments) {
      const name = `Play ${segment.label}, ${segment.start.toFixed(1)} to ${segment.end.toFixed(1)} seconds`;
      const button = element('button', { className: 'segment', title: name, onclick: () => play(segment) });
      button.ariaLabel = name;
      button.style.left = `${100 * segment.start / timeline.duration}%`;
      button.style.width = `${100 * (segment.end - segment.start) / timeline.duration}%`;
      lanes.get(segment.label)?.append(button);
    }
    const shown = labels.length > MOST_TRACKS ? ` These are the ${MOST_TRACKS} strongest of ${labels.length} labels.` : '';
    $('timeline-note').textContent = segments.length
      ? `Click a segment to play${marking.isOn ? ' and mark it. A marked stretch is kept on the server' : ' it'}.${shown}`
      : `Nothing passes the threshold. Lower it, or try other words.${shown}`;
  };
  $('threshold').oninput();
  $('player').ontimeupdate = () => {
    $('tracks').style.setProperty('--now', `${100 * $('player').currentTime / timeline.duration}%`);
  };
  $('timeline').hidden = false;
}

export const colourOf = (label, labels) => `colour-${labels.indexOf(label) % COLOURS}`;
