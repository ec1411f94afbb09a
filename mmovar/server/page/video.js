import { $, UNREACHABLE, api, element, load, percent, say } from './shared.js';
import { colourOf, showTimeline } from './timeline.js';

const MOST_BARS = 10;
let video = null; // The chosen file, with its local address and, once it is sent, its id.
let working = null;
let mostBytes;

export function setUpVideo(info) {
  mostBytes = info.most_upload_bytes;
  $('labels').value ||= info.classes.join('\n');
  $('file').onchange = () => choose($('file').files[0]);
  $('another').onclick = () => $('file').click();
  $('cancel').onclick = () => working?.abort();
  $('ask').onsubmit = (event) => {
    event.preventDefault();
    work(analyse);
  };
  $('labels').onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) $('ask').requestSubmit();
  };
  document.ondragover = (event) => {
    event.preventDefault();
    $('drop').classList.add('over');
  };
  document.ondragleave = () => $('drop').classList.remove('over');
  document.ondrop = (event) => {
    event.preventDefault();
    $('drop').classList.remove('over');
    location.hash = '#video';
    choose(event.dataTransfer.files[0]);
  };
  addEventListener('pagehide', release);
}

function release() {
  if (video?.id) api('DELETE', `uploads/${video.id}`, null, { keepalive: true }).catch(() => {});
  if (video) video.id = null;
}

function choose(file) {
  if (!file) return;
  $('file').value = '';
  if (file.size > mostBytes) {
    say($('video-error'), `That file is over the limit of ${mostBytes / 1e6} MB. Choose a shorter one.`);
    return;
  }
  release();
  if (video) URL.revokeObjectURL(video.url);
  video = { file, url: URL.createObjectURL(file), id: null };
  video.plays = load($('player'), video.url);
  for (const id of ['drop', 'timeline', 'ranking', 'heat']) $(id).hidden = true;
  $('screen').hidden = false;
  $('file-name').textContent = file.name;
  $('labels').focus();
  work(typedLabels().length ? analyse : prepare);
}

const typedLabels = () => [...new Set($('labels').value.split('\n').map((line) => line.trim()))].filter(Boolean);

// One thing is done at a time. A new one cancels the last.
async function work(task) {
  working?.abort();
  const mine = working = new AbortController();
  say($('video-error'), null);
  try {
    await task(mine.signal).catch((error) => {
      if (error.status !== 404) throw error;
      video.id = null; // It was idle for too long.
      return task(mine.signal);
    });
  } catch (error) {
    if (!mine.signal.aborted) say($('video-error'), error.message);
  }
  if (working === mine) $('work').hidden = true;
}

function show(doing, share) {
  $('work').hidden = false;
  if ($('doing').textContent !== doing) $('doing').textContent = doing;
  if (share) $('progress').value = share;
  else $('progress').removeAttribute('value');
}

// fetch can't report an upload's progress.
function send(file, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('POST', '/api/uploads');
    request.responseType = 'json';
    request.upload.onprogress = (event) => show('Sending', event.loaded / event.total);
    request.onload = () => (request.status === 201
      ? resolve(request.response)
      : reject(new Error(request.response?.detail ?? UNREACHABLE)));
    request.onerror = request.onabort = () => reject(new Error(UNREACHABLE));
    signal.addEventListener('abort', () => request.abort());
    show('Sending');
    request.send(file);
  });
}

async function run(doing, path, body, signal) {
  let job = await api('POST', `uploads/${video.id}/${path}`, body);
  try {
    while (['waiting', 'running'].includes(job.state)) {
      signal.throwIfAborted();
      show(job.state === 'waiting' ? 'Waiting for its turn' : doing, job.progress);
      job = await api('GET', `jobs/${job.id}?wait=0.4`, null, { signal });
    }
  } catch (error) {
    api('DELETE', `jobs/${job.id}`).catch(() => {});
    throw error;
  }
  signal.throwIfAborted();
  if (job.state !== 'done') throw new Error(job.error ?? 'The server cancelled this. Try again.');
  return job.result;
}

async function prepare(signal) {
  const chosen = video;
  if (!chosen.id) {
    const upload = await send(chosen.file, signal);
    chosen.id = upload.id;
    if (!upload.plays_as_is) chosen.plays = false;
  }
  if (!await chosen.plays) {
    const copy = await run('Converting for your browser', 'copies', null, signal);
    chosen.plays = load($('player'), copy.url);
  }
}

async function analyse(signal) {
  const labels = typedLabels();
  if (!video) throw new Error('Choose a video first.');
  if (!labels.length) throw new Error('Type at least one action, such as "walking".');
  await prepare(signal);
  const result = await run('Watching', 'analyses', { labels }, signal);
  const named = Object.keys(result.timeline.scores);
  showRanking(result.predictions, named);
  const segmentsAt = (threshold) => api('GET', `uploads/${result.timeline.video}/segments?threshold=${threshold}`);
  showTimeline(result.timeline, named, play, segmentsAt);
  $('heat').hidden = !result.heat_map;
  if (result.heat_map) $('heat-map').src = result.heat_map;
}

function showRanking(predictions, labels) {
  $('bars').replaceChildren(...predictions.slice(0, MOST_BARS).map((each) => {
    const { score } = each;
    const bar = element('span', { className: 'bar' });
    bar.style.setProperty('--share', percent(score));
    return element(
      'li',
      { className: colourOf(each.label, labels) },
      element('span', { className: 'name' }, each.label),
      element('span', { className: 'score' }, percent(score)),
      bar,
    );
  }));
  $('ranking').hidden = false;
}

let stopping = new AbortController();

function play({ start, end }) {
  const player = $('player');
  stopping.abort();
  stopping = new AbortController();
  player.currentTime = start;
  player.play().catch(() => {});
  player.addEventListener('timeupdate', () => {
    if (player.currentTime >= end) player.pause();
    if (player.paused) stopping.abort();
  }, { signal: stopping.signal });
}
