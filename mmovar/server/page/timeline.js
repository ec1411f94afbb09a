import { $, clock, element, percent } from './shared.js';

const MOST_TRACKS = 12;
const CURVE_POINTS = 600;
const COLOURS = 6;

// The same rule as the server's: runs of moments whose best label exceeds the threshold.
function segmentsOf({ scores, period, duration }, threshold) {
  const rows = Object.entries(scores);
  const segments = [];
  let open = null;
  rows[0][1].forEach((_, moment, all) => {
    const [label, row] = rows.reduce((best, each) => (each[1][moment] > best[1][moment] ? each : best));
    if (row[moment] <= threshold) {
      open = null;
      return;
    }
    if (open?.label !== label) segments.push(open = { label, start: moment * period });
    open.end = moment === all.length - 1 ? duration : (moment + 1) * period;
  });
  return segments;
}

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

export function showTimeline(timeline, labels, play) {
  const peaks = new Map(labels.map((label) => [label, highest(timeline.scores[label])]));
  const best = labels.toSorted((a, b) => peaks.get(b) - peaks.get(a)).slice(0, MOST_TRACKS);
  const lanes = new Map();
  $('tracks').replaceChildren(...labels.filter((label) => best.includes(label)).map((label) => {
    lanes.set(label, element('div', { className: 'segments' }));
    return element(
      'div',
      { className: `track ${colourOf(label, labels)}` },
      element('span', { className: 'name', title: label }, label),
      element('div', { className: 'lane' }, curve(timeline.scores[label]), lanes.get(label)),
    );
  }));
  $('length').textContent = clock(timeline.duration);

  $('threshold').oninput = () => {
    const threshold = $('threshold').valueAsNumber;
    const segments = segmentsOf(timeline, threshold);
    $('threshold-value').textContent = percent(threshold);
    lanes.forEach((lane) => lane.replaceChildren());
    for (const segment of segments) {
      const name = `Play ${segment.label}, ${segment.start.toFixed(1)} to ${segment.end.toFixed(1)} seconds`;
      const button = element('button', { className: 'segment', title: name, onclick: () => play(segment) });
      button.ariaLabel = name;
      button.style.left = `${100 * segment.start / timeline.duration}%`;
      button.style.width = `${100 * (segment.end - segment.start) / timeline.duration}%`;
      lanes.get(segment.label)?.append(button);
    }
    const shown = labels.length > MOST_TRACKS ? ` These are the ${MOST_TRACKS} strongest labels.` : '';
    $('timeline-note').textContent = segments.length
      ? `Click a segment to play it.${shown}`
      : 'Nothing passes the threshold. Lower it, or try other words.';
  };
  $('threshold').oninput();
  $('player').ontimeupdate = () => {
    $('tracks').style.setProperty('--now', `${100 * $('player').currentTime / timeline.duration}%`);
  };
  $('timeline').hidden = false;
}

export const colourOf = (label, labels) => `colour-${labels.indexOf(label) % COLOURS}`;
