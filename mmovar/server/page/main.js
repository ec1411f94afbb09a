import { setUpCameras } from './cameras.js';
import { setUpMarks } from './marks.js';
import { setUpSearch, showSearch } from './search.js';
import { $, api, say } from './shared.js';
import { setUpVideo } from './video.js';
import { setUpViewer } from './viewer.js';

// An address is #VIEW, or #search?words=… with the narrowing.
function showView(usual) {
  const [asked, query = ''] = location.hash.slice(1).split('?');
  const links = [...document.querySelectorAll('nav a:not([hidden])')];
  const view = links.some((link) => link.dataset.view === asked) ? asked : usual;
  for (const link of links) {
    link.ariaCurrent = link.dataset.view === view ? 'page' : null;
    $(`${link.dataset.view}-view`).hidden = !link.ariaCurrent;
    if (link.ariaCurrent) link.hash = query ? `${view}?${query}` : view;
  }
  if (view === 'search') showSearch(query);
  $('player').pause();
}

try {
  const info = await api('GET', 'info');
  const usual = info.has_cameras ? 'cameras' : info.indexed_videos === null ? 'video' : 'search';
  for (const setUp of [setUpMarks, setUpViewer, setUpVideo, setUpSearch, setUpCameras]) setUp(info);
  showView(usual);
  addEventListener('hashchange', () => showView(usual));
  $('model').textContent = info.model;
} catch (error) {
  say($('offline'), error.message);
}
