import { showLessons } from './lessons.js';
import { marker, marking, toast } from './marks.js';
import { load, playSpan, showFrame, unload } from './player.js';
import { $, OWN_HEADER, UNREACHABLE, api, element, here, percent, refusal, run, say, showProgress } from './shared.js';
import { colourOf, showTimeline } from './timeline.js';

let video = null; // The chosen file, with its local address and, once it is sent, its id.
let working = null;
let mostBytes;

export function setUpVideo(info) {
  mostBytes = info.most_upload_bytes;
  $('labels').value = sessionStorage.labels ?? info.classes.join('\n');
  $('labels').oninput = () => { sessionStorage.labels = $('labels').value; };
  marking.addEventListener('change', () => showLessons($('video-lessons'), typedLabels()));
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
    const { files, items } = event.dataTransfer;
    if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      toast('That is a folder. Drop one video here. For many, use "mmovar index".');
    } else {
      if (files.length > 1) toast(`One video at a time: this is ${files[0].name}, the first of ${files.length}.`);
      choose(files[0]);
    }
  };
  addEventListener('pagehide', release);
}

function release() {
  if (video?.id) api('DELETE', `uploads/${video.id}`, null, { keepalive: true }).catch(() => {});
  if (video) video.id = null;
}

function clear() {
  release();
  if (video) URL.revokeObjectURL(video.url);
  video = null;
  unload($('player'));
  for (const id of ['screen', 'timeline', 'ranking', 'heat', 'video-warnings']) $(id).hidden = true;
  $('drop').hidden = false;
}

function choose(file) {
  if (!file) return;
  $('file').value = '';
  if (file.size > mostBytes) {
    toast(`That file is over the limit of ${mostBytes / 1e6} MB. Choose a shorter one.`);
    return;
  }
  clear();
  video = { file, url: URL.createObjectURL(file), id: null };
  video.plays = load($('player'), video.url);
  $('drop').hidden = true;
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
    // A player that has nothing to play makes way for another file.
    if (working === mine && video && (video.isRefused || !await video.plays)) clear();
    if (!mine.signal.aborted) say($('video-error'), error.message);
  }
  if (working === mine) $('work').hidden = true;
}

function show(doing, share) {
  $('work').hidden = false;
  if ($('doing').textContent !== doing) $('doing').textContent = doing;
  showProgress($('progress'), share);
}

// fetch can't report an upload's progress.
function send(file, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('POST', here('/api/uploads'));
    request.setRequestHeader(...OWN_HEADER);
    request.responseType = 'json';
    request.upload.onprogress = (event) => show('Sending', event.loaded / event.total);
    request.onload = () => (request.status === 201
      ? resolve(request.response)
      : reject(refusal(request.status, request.response)));
    request.onerror = request.onabort = () => reject(new Error(UNREACHABLE));
    signal.addEventListener('abort', () => request.abort());
    show('Sending');
    request.send(file);
  });
}

const runJob = (doing, path, body, signal) => run(`uploads/${video.id}/${path}`, body, signal, (job) => {
  show(job.state === 'waiting' ? 'Waiting for its turn' : doing, job.progress);
});

async function prepare(signal) {
  const chosen = video;
  if (!chosen.id) {
    const upload = await send(chosen.file, signal).catch((error) => {
      chosen.isRefused = [413, 422].includes(error.status);
      throw error;
    });
    chosen.id = upload.id;
    if (!upload.plays_as_is) chosen.plays = false;
  }
  if (!await chosen.plays) {
    const copy = await runJob('Converting for your browser', 'copies', null, signal);
    chosen.plays = load($('player'), here(copy.url));
  }
}

async function analyse(signal) {
  const labels = typedLabels();
  if (!video) throw new Error('Choose a video first.');
  if (!labels.length) throw new Error('Type at least one action, such as "walking".');
  await prepare(signal);
  const result = await runJob('Watching', 'analyses', { labels }, signal);
  const named = Object.keys(result.timeline.scores);
  showRanking(result.predictions, named);
  const segmentsAt = (threshold) => api('GET', `uploads/${result.timeline.video}/segments?threshold=${threshold}`);
  showTimeline(result.timeline, named, (segment) => play(segment, result.timeline), segmentsAt);
  $('segment-marker').replaceChildren();
  say($('video-warnings'), result.warnings.join('\n'));
  showLessons($('video-lessons'), labels);
  $('heat').hidden = !result.heat_map;
  $('heat-label').textContent = result.heat_label;
  if (result.heat_map) $('heat-map').src = result.heat_map;
}

function showRanking(predictions, labels) {
  $('bars').replaceChildren(...predictions.map((each) => {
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

function play(segment, timeline) {
  playSpan($('player'), segment.start, segment.end);
  const moment = { ...segment, video_id: timeline.video };
  const done = () => $('segment-marker').replaceChildren();
  $('segment-marker').replaceChildren(marker(moment, timeline.duration, (time) => showFrame($('player'), time), done));
}
