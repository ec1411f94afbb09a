import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmovar.errors import InputError
from mmovar.features.identity import video_digest
from mmovar.features.store import Shelf, usage
from mmovar.inference.stored_features import stored_features
from mmovar.models import FeatureRequest
from mmovar.video import VideoError, write_video
from tests.predicting import blotches, command, rewritten, scorer_of
from tests.tiny import small_checkpoint


@pytest.fixture(scope='module')
def frozen(tmp_path_factory):
    return small_checkpoint('clip/zs', tmp_path_factory.mktemp('frozen') / 'clip.pth')


@pytest.fixture
def videos(tmp_path):
    paths = [tmp_path / f'{seed}.mp4' for seed in range(5)]
    for seed, path in enumerate(paths):
        write_video(path, blotches(seed=seed), 10)
    return paths


def frames_of(scorer, videos, **more):
    return torch.cat([each.frames for each in stored_features(scorer, videos, **more)])


def entries(store):
    return sorted(path for path in store.rglob('*.npy') if path.stem != 'probe')


def test_features_are_those_of_the_pixels_and_are_encoded_once(tmp_path, videos, encoded):
    scorer = scorer_of(small_checkpoint('simva/k400_zs', tmp_path / 'simva.pth'))
    direct = [scorer.encode([scorer.clips.read(video)]) for video in videos]
    first = list(stored_features(scorer, videos))
    encoded.clear()
    second = list(stored_features(scorer, videos))
    assert not encoded
    for expected, fresh, stored in zip(direct, first, second, strict=True):
        torch.testing.assert_close(fresh.frames, expected.frames)
        torch.testing.assert_close(fresh.patches, expected.patches, rtol=1e-3, atol=1e-4)
        assert torch.equal(fresh.frames, stored.frames)
        assert torch.equal(fresh.patches, stored.patches)


def test_an_entry_with_patches_and_layers_serves_frames_alone(frozen, videos, encoded):
    scorer = scorer_of(frozen)
    (rich,) = stored_features(scorer, videos[:1], FeatureRequest(patches=True, layers=(1,)))
    assert rich.patches is not None and list(rich.layers) == [1] and encoded
    encoded.clear()
    (plain,) = stored_features(scorer, videos[:1])
    assert plain.patches is None and torch.equal(plain.frames, rich.frames) and not encoded


def test_spelling_head_and_prompts_are_no_part_of_the_key(frozen, videos, tmp_path, encoded):
    def respell(description):
        crop = description['test_pipeline'][1]
        crop.update(type='mmaction.CenterCrop', crop_size=[16, 16], lazy=False)
        description['test_pipeline'][-1]['meta_keys'] = []
        description['model']['head']['average'] = 'logits'
        description['model']['backbone'].update(frozen=False, recompute=True)
        description['prompts'] = dict(templates=['a film of {name}'])

    frames_of(scorer_of(frozen), videos)
    encoded.clear()
    frames_of(scorer_of(rewritten(frozen, tmp_path / 'other.pth', respell)), videos)
    assert not encoded


CHANGES = dict(
    frames=lambda it: it['test_pipeline'][0].update(num_frames=2),
    scale=lambda it: it['test_pipeline'][0].update(short_side=24),
    mean=lambda it: it['model']['data_preprocessor'].update(mean=[100, 100, 100]),
    activation=lambda it: it['model']['clip']['architecture'].update(quick_gelu=False),
    patches=lambda it: it['model']['backbone'].update(patches='cat_seg'),
)


@pytest.mark.parametrize('change', CHANGES)
def test_another_setting_with_the_same_weights_gets_its_own(frozen, videos, tmp_path, change):
    request = FeatureRequest(patches=True)
    list(stored_features(scorer_of(frozen), videos[:1], request))
    other = scorer_of(rewritten(frozen, tmp_path / 'other.pth', CHANGES[change]))
    other.recognizer.head.request = request
    (stored,) = stored_features(other, videos[:1])
    direct = other.encode([other.clips.read(videos[0])])
    torch.testing.assert_close(stored.frames, direct.frames)
    torch.testing.assert_close(stored.patches, direct.patches, rtol=1e-3, atol=1e-4)


def test_the_least_change_of_a_weight_is_noticed(frozen, videos, encoded):
    scorer = scorer_of(frozen)
    frames_of(scorer, videos[:1])
    next(scorer.recognizer.backbone.parameters()).data.view(-1)[0] += 1e-6
    encoded.clear()
    frames_of(scorer, videos[:1])
    assert encoded


def test_a_replaced_file_is_noticed_and_a_moved_one_is_known(frozen, videos, tmp_path, encoded):
    scorer = scorer_of(frozen)
    before = frames_of(scorer, videos[:2])
    encoded.clear()
    assert torch.equal(frames_of(scorer, [shutil.copy2(videos[0], tmp_path / 'a.mp4')]), before[:1])
    assert not encoded
    shutil.copyfile(videos[1], videos[0])
    torch.testing.assert_close(frames_of(scorer, videos[:1]), before[1:])


def test_what_tells_videos_apart(tmp_path):
    file, folder = tmp_path / 'a.y4m', tmp_path / 'frames'
    folder.mkdir()
    digests = []
    for content in (b'one', b'two'):
        file.write_bytes(content)
        os.utime(file, ns=(0, 0))
        (folder / '1.jpg').write_bytes(content * len(digests))
        digests += map(video_digest, [file, f'{file}#t=0,1', f'{file}#t=0,2', folder])
    assert len(set(digests) - {None}) == 8
    assert video_digest(f'{file}#t=0.0,1.00') == digests[-3]


def test_damaged_and_missing_entries_are_encoded_again(frozen, videos, store):
    scorer = scorer_of(frozen)
    before = frames_of(scorer, videos)
    cut, zeroed, emptied, deleted, _ = files = entries(store)
    cut.write_bytes(cut.read_bytes()[:-9])
    zeroed.write_bytes(zeroed.read_bytes()[:-20] + bytes(16) + zeroed.read_bytes()[-4:])
    emptied.write_bytes(b'')
    deleted.unlink()
    next(store.rglob('probe.npy')).write_bytes(b'?')
    torch.testing.assert_close(frames_of(scorer, videos), before)
    assert entries(store) == files
    assert all(Shelf(file.parent).read(file.stem) is not None for file in files)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 150), st.integers(1, 255))
def test_no_changed_byte_goes_unnoticed(store, place, flip):
    shelf = Shelf(store)
    shelf.write('a', np.arange(5, dtype=np.float32))
    content = bytearray((store / 'a.npy').read_bytes())
    content[place] ^= flip
    (store / 'a.npy').write_bytes(content)
    assert shelf.read('a') is None


def test_a_bad_file_yields_its_error_in_its_place(frozen, videos, tmp_path):
    videos[1].write_text('no video')
    results = list(stored_features(scorer_of(frozen), [*videos[:3], tmp_path / 'gone.mp4']))
    assert [each.path if isinstance(each, VideoError) else None for each in results] == [
        None, str(videos[1]), None, str(tmp_path / 'gone.mp4')
    ]  # fmt: skip


def test_an_interrupted_pass_is_continued_and_progress_counts_the_rest(frozen, videos):
    scorer, shown = scorer_of(frozen), []

    @contextmanager
    def progress(total):
        yield lambda done: shown.append((done, total))

    interrupted = stored_features(scorer, videos)
    next(interrupted), next(interrupted), interrupted.close()
    frames_of(scorer, videos, progress=progress)
    frames_of(scorer, videos, progress=progress)
    assert shown == [(1, 3), (2, 3), (3, 3)]


def test_a_kill_in_mid_write_keeps_what_was_there(store):
    shelf = Shelf.find('key', np.ones(3), 'title')
    shelf.write('old', np.arange(3))

    def write_until_killed(name):
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        shelf.write(name, np.arange(9))

    for name in ('old', 'new'):
        writer = multiprocessing.get_context('fork').Process(target=write_until_killed, args=[name])
        writer.start(), writer.join()
        assert writer.exitcode == -signal.SIGKILL
    assert shelf.read('old').tolist() == [0, 1, 2] and not shelf.has('new')
    assert [shelf.entries for shelf in usage()] == [1]


def test_features_too_large_for_the_disk_are_refused_first(frozen, videos, encoded, monkeypatch):
    scorer, request = scorer_of(frozen), FeatureRequest(patches=True)
    (one,) = stored_features(scorer, videos[:1], request)
    needed, disk = 4 * (one.frames.nbytes + one.patches.half().nbytes), shutil.disk_usage('.')
    encoded.clear()
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: disk._replace(free=needed - 1))
    with pytest.raises(InputError, match='has room for'):
        list(stored_features(scorer, videos, request))
    assert not encoded
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: disk._replace(free=needed))
    assert len(list(stored_features(scorer, videos, request))) == 5


def test_writers_at_once_share_a_shelf_and_never_show_half_a_file():
    def work(_):
        shelf = Shelf.find('key', np.ones(3), 'title')
        shelf.write('a', np.arange(50_000))
        return shelf.read('a').sum()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(16))) == {sum(range(50_000))}
    assert [shelf.entries for shelf in usage()] == [1]


def test_a_store_that_cannot_be_written_names_the_way_out(store):
    store.write_text('a file')
    with pytest.raises(InputError, match='MMOVAR_FEATURES'):
        Shelf.find('key', np.ones(3), 'title')


def test_the_command_measures_and_clears_the_store_and_nothing_else(frozen, videos, store, capsys):
    frames_of(scorer_of(frozen), videos)
    size = sum(path.stat().st_size for path in store.rglob('*') if path.is_file())
    (store / 'features-vacation').mkdir()
    report = json.loads(command(capsys, 'features', '--json')[1])
    assert (report['bytes'], report['shelves'][0]['entries']) == (size, 5)
    assert (
        f'5 entries  {frozen.name}, 4 frames, test view: frames' in command(capsys, 'features')[1]
    )
    assert command(capsys, 'features', '--clear')[0] == 0
    assert [path.name for path in store.iterdir()] == ['features-vacation']
