// Users' text only ever goes into text nodes and attributes, and never into markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function say(place, message) {
  place.textContent = message ?? '';
  place.hidden = !message;
  if (message && place.role === 'alert') place.scrollIntoView({ block: 'nearest' });
}

export function clock(seconds, tenths = false) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, '0');
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two(whole % 60)}${tenths ? `.${Math.floor(10 * (seconds - whole) + 1e-6)}` : ''}`;
}

export const span = ({ start, end }) => `${clock(start)}–${clock(Math.ceil(end))}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;

// A proxy may serve the page below a prefix, of which the server knows nothing.
export const here = (url) => `.${url}`;

export const UNREACHABLE = "The server doesn't answer. Check that mmovar serve is still running.";

// It tells the server that the request is this page's, whatever a proxy makes of Host.
export const OWN_HEADER = ['X-Mmovar', '1'];

export async function api(method, path, body, options = {}) {
  const headers = [OWN_HEADER, ['Content-Type', 'application/json']];
  const answer = await fetch(here(`/api/${path}`), { method, headers, body: body && JSON.stringify(body), ...options })
    .catch((error) => {
      throw error.name === 'AbortError' ? error : new Error(UNREACHABLE);
    });
  const data = await answer.json().catch(() => ({}));
  options.signal?.throwIfAborted();
  if (!answer.ok) throw refusal(answer.status, data);
  return data;
}

export function refusal(status, data) {
  const ofProxy = status === 413 ? "That is over the limit of the server's proxy." : UNREACHABLE;
  return Object.assign(new Error(data?.detail ?? ofProxy), { status });
}

// Starts a job, tells `show` how it goes, and resolves to its result. An abort stops it on the server too.
export async function run(path, body, signal, show) {
  let job = await api('POST', path, body);
  const cancel = () => api('DELETE', `jobs/${job.id}`, null, { keepalive: true }).catch(() => {});
  addEventListener('pagehide', cancel);
  try {
    while (['waiting', 'running'].includes(job.state)) {
      signal.throwIfAborted();
      show(job);
      job = await api('GET', `jobs/${job.id}?wait=0.4`, null, { signal });
    }
  } catch (error) {
    cancel();
    throw error;
  } finally {
    removeEventListener('pagehide', cancel);
  }
  signal.throwIfAborted();
  if (job.state !== 'done') throw new Error(job.error ?? 'The server cancelled this. Try again.');
  return job.result;
}

export function showProgress(bar, share) {
  if (share) bar.value = share;
  else bar.removeAttribute('value');
}
