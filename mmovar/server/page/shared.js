// Users' text only ever goes into text nodes and attributes, and never into markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(place, message) {
  place.textContent = message ?? '';
  place.hidden = !message;
}

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, '0');
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two(whole % 60)}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const UNREACHABLE = "The server doesn't answer. Check that mmovar serve is still running.";

export async function api(method, path, body, options = {}) {
  const content = body && { body: JSON.stringify(body), headers: { 'Content-Type': 'application/json' } };
  const answer = await fetch(`/api/${path}`, { method, ...content, ...options }).catch((error) => {
    throw error.name === 'AbortError' ? error : new Error(UNREACHABLE);
  });
  const data = await answer.json().catch(() => ({}));
  options.signal?.throwIfAborted();
  if (!answer.ok) {
    const message = data.detail ?? "The server failed. Its terminal shows why.";
    throw Object.assign(new Error(message), { status: answer.status });
  }
  return data;
}

// Resolves to whether the browser can show the video. It may play the sound of one that it can't.
export function load(player, url) {
  return new Promise((resolve) => {
    player.onloadeddata = () => resolve(player.videoWidth > 0);
    player.onerror = () => resolve(false);
    player.src = url;
  });
}
