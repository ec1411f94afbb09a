import { setUpSearch } from './search.js';
import { $, api, say } from './shared.js';
import { setUpVideo } from './video.js';

function showView(usual) {
  const view = ['#video', '#search'].includes(location.hash) ? location.hash : usual;
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.hash === view ? 'page' : null;
    $(`${link.hash.slice(1)}-view`).hidden = link.hash !== view;
  }
  $('player').pause();
}

try {
  const info = await api('GET', 'info');
  const usual = info.indexed_videos === null ? '#video' : '#search';
  setUpVideo(info);
  setUpSearch(info);
  showView(usual);
  addEventListener('hashchange', () => showView(usual));
  $('model').textContent = info.model;
} catch (error) {
  say($('offline'), error.message);
}
