import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from mmovar.models import FeatureRequest
from mmovar.store.cache import Cache, usage
from mmovar.video import VideoError, write_video
from mmovar.video.source import Source
from tests.predicting import blotches, command, predictor_of, rewritten, stored_features
from tests.tiny import small_checkpoint


@pytest.fixture(autouse=True)
def store(empty_store):
    return empty_store


@pytest.fixture(scope='module')
def frozen(tmp_path_factory):
    return small_checkpoint('clip/zs', tmp_path_factory.mktemp('frozen') / 'clip.pth')


@pytest.fixture
def videos(tmp_path):
    paths = [tmp_path / f'{seed}.mp4' for seed in range(5)]
    for seed, path in enumerate(paths):
        write_video(path, blotches(seed=seed), 10)
    return paths


def frames_of(predictor, videos):
    return torch.cat([each.frames for each in stored_features(predictor, videos)])


def entries(store):
    return sorted(path for path in store.glob('*/*/*') if path.stem not in ('probe', 'about'))


def test_features_are_those_of_the_pixels_and_are_encoded_once(tmp_path, videos, encoded):
    predictor = predictor_of(small_checkpoint('simva/k400_zs', tmp_path / 'simva.pth'))
    direct = [predictor.encode([predictor.preprocessor.read(video)]) for video in videos]
    first = list(stored_features(predictor, videos))
    encoded.clear()
    second = list(stored_features(predictor, videos))
    assert not encoded
    for expected, fresh, stored in zip(direct, first, second, strict=True):
        torch.testing.assert_close(fresh.frames, expected.frames)
        torch.testing.assert_close(fresh.patches, expected.patches, rtol=1e-3, atol=1e-4)
        assert torch.equal(fresh.frames, stored.frames)
        assert torch.equal(fresh.patches, stored.patches)


def test_spelling_head_and_prompts_are_no_part_of_the_key(frozen, videos, tmp_path, encoded):
    def respell(description):
        crop = description['test_pipeline'][1]
        crop.update(type='mmaction.CenterCrop', crop_size=[16, 16], lazy=False)
        description['test_pipeline'][-1]['meta_keys'] = []
        description['model']['head']['average'] = 'logits'
        description['model']['backbone'].update(frozen=False, recompute=True)
        description['prompts'] = dict(templates=['a film of {name}'])

    frames_of(predictor_of(frozen), videos)
    encoded.clear()
    frames_of(predictor_of(rewritten(frozen, tmp_path / 'other.pth', respell)), videos)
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
    first = predictor_of(frozen)
    other = predictor_of(rewritten(frozen, tmp_path / 'other.pth', CHANGES[change]))
    first.recognizer.head.request = other.recognizer.head.request = FeatureRequest(patches=True)
    list(stored_features(first, videos[:1]))
    (stored,) = stored_features(other, videos[:1])
    direct = other.encode([other.preprocessor.read(videos[0])])
    torch.testing.assert_close(stored.frames, direct.frames)
    torch.testing.assert_close(stored.patches, direct.patches, rtol=1e-3, atol=1e-4)


def test_the_least_change_of_a_weight_is_noticed(frozen, videos, encoded):
    frames_of(predictor_of(frozen), videos[:1])
    predictor = predictor_of(frozen)
    next(predictor.recognizer.backbone.parameters()).data.view(-1)[0] += 1e-6
    encoded.clear()
    frames_of(predictor, videos[:1])
    assert encoded


def test_a_replaced_file_is_noticed_and_a_moved_one_is_known(frozen, videos, tmp_path, encoded):
    predictor = predictor_of(frozen)
    before = frames_of(predictor, videos[:2])
    encoded.clear()
    assert torch.equal(
        frames_of(predictor, [shutil.copy2(videos[0], tmp_path / 'a.mp4')]), before[:1]
    )
    assert not encoded
    shutil.copyfile(videos[1], videos[0])
    torch.testing.assert_close(frames_of(predictor, videos[:1]), before[1:])


def test_what_tells_videos_apart(tmp_path):
    file, folder = tmp_path / 'a.y4m', tmp_path / 'frames'
    folder.mkdir()
    digests = []
    for content in (b'one', b'two'):
        file.write_bytes(content)
        os.utime(file, ns=(0, 0))
        (folder / '1.jpg').write_bytes(content)
        os.utime(folder / '1.jpg', ns=(0, 0)), os.utime(folder, ns=(0, 0))
        digests += [
            Source(it).identity() for it in (file, f'{file}#t=0,1', f'{file}#t=0,2', folder)
        ]
    assert len(set(digests) - {None}) == 8
    assert Source(f'{file}#t=0.0,1.00').identity() == digests[-3]
    assert Source(folder.rename(tmp_path / 'moved')).identity() == digests[-1]


def test_damaged_and_missing_entries_are_encoded_again(frozen, videos, store):
    predictor = predictor_of(frozen)
    before = frames_of(predictor, videos)
    cut, zeroed, emptied, deleted, _ = files = entries(store)
    cut.write_bytes(cut.read_bytes()[:-9])
    zeroed.write_bytes(zeroed.read_bytes()[:-20] + bytes(16) + zeroed.read_bytes()[-4:])
    emptied.write_bytes(b'')
    deleted.unlink()
    next(store.rglob('probe')).write_bytes(b'?')
    torch.testing.assert_close(frames_of(predictor, videos), before)
    assert entries(store) == files
    assert all(Cache(file.parent).read(file.name) for file in files)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 80), st.integers(1, 255))
def test_no_changed_byte_goes_unnoticed(store, place, flip):
    cache = Cache(store)
    cache.write('a', dict(x=np.arange(5, dtype=np.float32)))
    content = bytearray((store / 'a').read_bytes())
    content[place] ^= flip
    (store / 'a').write_bytes(content)
    assert cache.read('a') == {}


def test_a_bad_file_yields_its_error_in_its_place(frozen, videos, tmp_path):
    videos[1].write_text('no video')
    results = list(stored_features(predictor_of(frozen), [*videos[:3], tmp_path / 'gone.mp4']))
    assert [each.path if isinstance(each, VideoError) else None for each in results] == [
        None, str(videos[1]), None, str(tmp_path / 'gone.mp4')
    ]  # fmt: skip


def test_an_interrupted_pass_is_continued(frozen, videos, encoded):
    next(stored_features(predictor_of(frozen), videos))
    assert len(encoded) == 4 * 4, 'a batch is filled across videos'
    frames_of(predictor_of(frozen), videos)
    assert len(encoded) == 5 * 4


def test_a_kill_in_mid_write_keeps_what_was_there(store):
    cache = Cache.find('key', np.ones(3), 'title')
    cache.write('old', dict(x=np.arange(3)))

    def write_until_killed(name):
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        cache.write(name, dict(x=np.arange(9)))

    for name in ('old', 'new'):
        writer = multiprocessing.get_context('fork').Process(target=write_until_killed, args=[name])
        writer.start(), writer.join()
        assert writer.exitcode == -signal.SIGKILL
    assert cache.read('old')['x'].tolist() == [0, 1, 2] and not cache.has('new')
    assert [cache.entries for cache in usage()] == [1]


def test_features_too_large_for_the_disk_are_not_stored(frozen, videos, encoded, monkeypatch):
    predictor = predictor_of(frozen)
    predictor.recognizer.head.request = FeatureRequest(patches=True)
    (one,) = stored_features(predictor, videos[:1])
    needed, disk = 4 * (one.frames.nbytes + one.patches.half().nbytes), shutil.disk_usage('.')
    encoded.clear()
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: disk._replace(free=needed - 1))
    for _ in range(2):
        with pytest.warns(UserWarning, match='has room for'):
            list(stored_features(predictor, videos))
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: disk._replace(free=needed))
    list(stored_features(predictor, videos))
    assert encoded and [cache.entries for cache in usage()] == [5]


def test_writers_at_once_share_a_cache_and_never_show_half_a_file():
    def work(_):
        cache = Cache.find('key', np.ones(3), 'title')
        cache.write('a', dict(x=np.arange(50_000)))
        return cache.read('a')['x'].sum()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(16))) == {sum(range(50_000))}
    assert [cache.entries for cache in usage()] == [1]


def test_a_store_that_cannot_be_written_names_the_way_out(store):
    store.write_text('a file')
    with pytest.warns(UserWarning, match='MMOVAR_FEATURES'):
        assert Cache.find('key', np.ones(3), 'title') == Cache()


def test_the_store_is_private_and_drops_what_was_used_least(store, monkeypatch):
    monkeypatch.setenv('MMOVAR_FEATURES_GB', '0.0001')
    cache = Cache.find('key', np.ones(3), 'title')
    for number in range(40):
        cache.write(str(number), dict(x=np.full(1000, number)))
        os.utime(cache.folder / str(number), (number, number))
        assert cache.read('0') and sum(each.bytes for each in usage()) <= 100_000
    assert cache.has('39') and not cache.has('20') and Cache.find('key', np.ones(3), '') == cache
    assert cache.folder.parent.stat().st_mode & 0o777 == 0o700


def test_videos_that_differ_only_in_the_middle_or_have_no_identity_share_nothing(
    frozen, tmp_path, store
):
    files = [tmp_path / f'{middle}.avi' for middle in 'ab']
    for file in files:
        file.write_bytes(bytes(2**20) + file.stem.encode() * 2**17 + bytes(2**20))
        os.utime(file, (0, 0))
    assert len({Source(file).identity() for file in files}) == 2
    scores = []
    for seed in (0, 1):
        (folder := tmp_path / f'frames{seed}').mkdir()
        for number, frame in enumerate(blotches(4, seed)):
            Image.fromarray(frame).save(folder / f'{number}.png')
        (folder / '9.png').symlink_to('nowhere')
        scores.append(predictor_of(frozen).timeline(f'{folder}#t=0,4', ['run'], fps=1).best_scores)
    assert scores[0] != scores[1]


def test_the_command_measures_and_clears_the_store_and_nothing_else(frozen, videos, store, capsys):
    frames_of(predictor_of(frozen), videos)
    size = sum(path.stat().st_size for path in store.rglob('*') if path.is_file())
    (store / 'features-vacation').mkdir()
    (old := store / 'features-v1/a-b').mkdir(parents=True)
    (old / 'about.json').write_text('{"title": "of format 1"}')
    np.save(old / 'probe.npy', 0), np.save(old / 'video.npy', 0)
    size += sum(path.stat().st_size for path in old.iterdir())
    assert '1 entries  of format 1' in command(capsys, 'features')[1]
    report = json.loads(command(capsys, 'features', '--json')[1])
    assert (report['bytes'], report['shelves'][0]['entries']) == (size, 5)
    assert (
        f'5 entries  {frozen.name}, 4 frames, test view: frames' in command(capsys, 'features')[1]
    )
    assert command(capsys, 'features', '--clear')[0] == 0
    assert [path.name for path in store.iterdir()] == ['features-vacation']


def test_features_are_stored_under_a_callers_autocast(vifi, clip, empty_store):
    with torch.autocast('cpu'):
        (features,) = stored_features(predictor_of(vifi), [clip])
    assert features.frames.dtype == torch.float32
