"""The hub's own library, against a server that keeps commits as the hub does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import open_clip
import pytest
import safetensors.torch
import torch
from huggingface_hub import constants

from mmovar.checkpoints.averaging import ensemble
from mmovar.checkpoints.conversion import convert
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_checkpoint, write_checkpoint
from mmovar.errors import InputError, WeightsError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders import names
from mmovar.models.parts import build_part
from mmovar.models.state_dicts import TOKEN_TABLE
from mmovar.tasks.search.archive import Archive
from mmovar.training import testing
from tests.tiny import ARCHITECTURE, small_checkpoint, small_config

OLD, NEW, UNKNOWN = (letter * 40 for letter in 'abc')
NAME = 'org/model'


def files_of(commit):
    """Each commit's model tells which it is by its logit scale."""
    torch.manual_seed(0)
    model = open_clip.CLIP(**ARCHITECTURE, init_logit_scale=[OLD, NEW].index(commit))
    return {
        'open_clip_config.json': json.dumps(dict(model_cfg=ARCHITECTURE)).encode(),
        'open_clip_model.safetensors': safetensors.torch.save(model.state_dict()),
    }


def commit_loaded(name=NAME, **options):
    source = CLIPSource(weights=name, **options)
    assert source.revision == [OLD, NEW][int(source.towers[1].logit_scale.detach())]
    return source.revision


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """``main`` is its branch's commit. A mirror serves only that, and doesn't explain a 404."""
    commits = {commit: files_of(commit) for commit in (OLD, NEW)}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, filename = self.path.split('/')[-2:]
            commit = state.main if revision == 'main' else None if state.is_mirror else revision
            content = commits.get(commit, {}).get(filename, b'')
            self.send_response(200 if content else 404)
            headers = {'ETag': hashlib.sha1(content).hexdigest(), 'Content-Length': len(content)}
            headers |= {'X-Repo-Commit': commit} if commit in commits else {}
            if not (content or state.is_mirror):
                headers['X-Error-Code'] = (
                    'EntryNotFound' if commit in commits else 'RevisionNotFound'
                )
            for key, value in headers.items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    def download(*arguments, **options):
        place = dict(endpoint=f'http://127.0.0.1:{server.server_port}')
        options['local_files_only'] = state.is_offline
        return huggingface_hub.file_download.hf_hub_download(*arguments, **options, **place)

    def move_on():
        """Publish the new commit, and let another program fetch it."""
        state.main = NEW
        for filename in commits[NEW]:
            download(NAME, filename)

    def use_machine(name):
        monkeypatch.setattr(constants, 'HF_HUB_CACHE', str(tmp_path / name))

    state = SimpleNamespace(
        main=OLD, is_mirror=False, is_offline=False, move_on=move_on, use_machine=use_machine
    )
    use_machine('first')
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', download)
    monkeypatch.setattr(constants, 'HF_HUB_OFFLINE', False)
    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


@pytest.mark.parametrize('is_mirror', [False, True])
@pytest.mark.parametrize('is_offline', [False, True])
def test_a_model_stays_when_another_program_fetches_a_newer_one(is_offline, is_mirror, hub):
    hub.is_mirror = is_mirror
    assert commit_loaded() == OLD
    hub.move_on()
    hub.is_offline = is_offline
    assert [commit_loaded(), commit_loaded(f'{NAME}@main'), commit_loaded()] == [OLD, NEW, OLD]
    cache = huggingface_hub.scan_cache_dir(constants.HF_HUB_CACHE)
    (repository,) = cache.repos
    assert all(each.refs for each in repository.revisions)  # `hf cache prune` takes any other.


def test_a_pin_comes_before_the_newest_commit(hub, monkeypatch):
    monkeypatch.setitem(names.PINNED_COMMITS, NAME, OLD)
    hub.move_on()
    assert commit_loaded() == OLD


@pytest.mark.parametrize('cause', ['unknown', 'is_mirror', 'is_offline'])
def test_a_pin_that_cannot_be_had_breaks_nothing(cause, hub, monkeypatch):
    monkeypatch.setitem(names.PINNED_COMMITS, NAME, UNKNOWN if cause == 'unknown' else OLD)
    hub.move_on()
    setattr(hub, cause, True)
    with pytest.warns(UserWarning, match='bbbbbbb takes its place'):
        assert commit_loaded() == NEW
    hub.main, hub.is_offline = OLD, True
    assert commit_loaded() == NEW


def test_a_named_revision_is_never_replaced(hub):
    with pytest.raises(WeightsError, match=f'{NAME} at {UNKNOWN} could not be downloaded'):
        commit_loaded(f'{NAME}@{UNKNOWN}')


def test_a_tag_has_its_revision_before_its_weights_are_downloaded(hub, monkeypatch):
    monkeypatch.setattr(
        open_clip, 'get_pretrained_cfg', lambda *tag: dict(hf_hub=f'{NAME}/', quick_gelu=True)
    )
    source = CLIPSource(ARCHITECTURE, 'tag')
    assert source.revision == OLD
    hub.move_on()
    assert commit_loaded('tag', architecture=ARCHITECTURE) == OLD
    assert commit_loaded(f'tag@{NEW}', architecture=ARCHITECTURE) == NEW


def test_a_checkpoint_finds_its_clip_on_another_machine(hub, tmp_path):
    config = small_config('vifi_clip/demo', model__clip__weights=NAME)
    tuned = Checkpoint(build_part(config.model).state_dict(), ModelDescription.of(config))
    write_checkpoint(tuned, tmp_path / 'tuned.pth')
    hub.use_machine('second')
    hub.move_on()
    checkpoint = read_checkpoint(tmp_path / 'tuned.pth')
    assert checkpoint.description.for_config(config).encoder.revision == OLD
    for name, scale in [(None, 0), (NAME, 0), (f'{NAME}@main', 1)]:
        assert ensemble(checkpoint, 0, name).weights['text_encoder.tower.logit_scale'] == scale


def test_a_test_mixes_with_the_commit_that_its_config_names(hub, tmp_path):
    file = small_checkpoint('vifi_clip/demo', tmp_path / 'tuned.pth', model__clip__weights=NAME)
    hub.move_on()
    options = dict(model__clip__weights=f'{NAME}@{NEW}', test_weights=dict(beta=0))
    model = testing.tested_model(small_config('vifi_clip/demo', **options), [file])
    assert model.text_encoder.tower.logit_scale == 1


def test_converting_takes_the_tokens_of_the_commit_that_is_named(hub, tmp_path):
    source = CLIPSource(weights=f'{NAME}@{OLD}')
    image, text = source.towers
    state = image.state_dict(prefix='image_encoder.') | text.state_dict(prefix='text_encoder.')
    del state['text_encoder.token_embedding.weight']
    torch.save(dict(model=state), tmp_path / 'peer.pth')
    hub.is_offline = True  # This machine has no other commit, and no branch.
    ours = convert(tmp_path / 'peer.pth', 'vifi_clip', {'model.clip.weights': f'{NAME}@{OLD}'})
    assert torch.equal(ours.weights[TOKEN_TABLE], text.token_embedding.weight)


def test_an_index_finds_its_model_on_another_machine(hub, clip, tmp_path):
    Archive(index := tmp_path / 'index', model=NAME).update([clip])
    hits = Archive(index).search('jump')
    hub.use_machine('second')
    hub.move_on()
    assert commit_loaded() == NEW
    assert Archive(index).search('jump') == Archive(index, model=NAME).search('jump') == hits != []
    with pytest.raises(InputError, match='Use the model that made it'):
        Archive(index, model=f'{NAME}@main').search('jump')

    settings = json.loads((index / 'index.json').read_text())
    assert settings.pop('revision') == OLD
    (index / 'index.json').write_text(json.dumps(settings))  # As earlier releases wrote it.
    hub.use_machine('first')
    assert Archive(index).search('jump') == hits


def test_every_short_name_is_pinned():
    openais = open_clip.get_pretrained_cfg(names.CLIP_ARCHITECTURE, 'openai')['hf_hub'].rstrip('/')
    others = {name.removeprefix(names.HUB) for name in names.SHORT_NAMES.values() if '/' in name}
    assert {openais, *others} <= names.PINNED_COMMITS.keys()


def test_a_path_with_an_at_sign_stays_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'model@2').mkdir()
    for path in ('model@2', 'epoch@3.pth', '/models/a@b', '~/a@b'):
        assert names.split_revision(path) == (path, None)
    assert (names.full_name('siglip@v1'), names.split_revision('siglip@v1')[1]) == (
        names.HUB + names.SIGLIP,
        'v1',
    )
