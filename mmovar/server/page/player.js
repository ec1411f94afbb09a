const stopping = new WeakMap();

// Resolves to whether the browser can show the video. It may play the sound of one that it can't.
export function load(player, url) {
  return new Promise((resolve) => {
    player.onloadeddata = () => resolve(player.videoWidth > 0);
    player.onerror = () => resolve(false);
    player.src = url;
  });
}

export function unload(player) {
  stopping.get(player)?.abort();
  player.removeAttribute('src');
  player.load();
}

// Plays up to `end` and no further, unless the user goes elsewhere first.
export function playSpan(player, start, end) {
  stopping.get(player)?.abort();
  const mine = new AbortController();
  stopping.set(player, mine);
  player.currentTime = start;
  player.play().catch(() => {});
  player.addEventListener('seeking', () => {
    if (Math.abs(player.currentTime - start) > 0.05) mine.abort();
  }, { signal: mine.signal });
  // The event timeupdate comes only a few times a second.
  const timer = setInterval(() => {
    if (player.seeking || player.currentTime < end - 0.04) return;
    mine.abort();
    player.pause();
    player.currentTime = Math.max(start, end - 0.02);
  }, 15);
  mine.signal.onabort = () => clearInterval(timer);
}

export function showFrame(player, time) {
  stopping.get(player)?.abort();
  player.pause();
  player.currentTime = time;
}
