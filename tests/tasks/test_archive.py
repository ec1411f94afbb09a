import json
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import lancedb
import numpy as np
import pytest
from PIL import Image

import mmovar
from mmovar import errors
from mmovar.encoding import along, loading
from mmovar.errors import InputError
from mmovar.store import cache as store
from mmovar.video import VideoError, iter_frames, probe, write_video
from tests.predicting import blotches, command, predictor_of
from tests.tiny import small_checkpoint


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    return small_checkpoint('vifi_clip/k400_zs', tmp_path_factory.mktemp('model') / 'model.pth')


@pytest.fixture
def videos(tmp_path):
    """Three videos of 5.5 seconds, in which each second has its own picture."""
    for seed, name in enumerate(('a.mp4', 'it\'s "b".mp4', 'deep/c.mp4')):
        write_video(tmp_path / 'videos' / name, blotches(6, seed).repeat(4, axis=0)[:22], 4)
    return tmp_path / 'videos'


@pytest.fixture
def archive(model, videos, tmp_path):
    archive = mmovar.Archive(tmp_path / 'index', model=model)
    assert archive.update([videos]).added == 3
    return archive


def rows_of(index):
    rows = lancedb.connect(index).open_table('frames').to_arrow().to_pylist()
    return sorted(rows, key=lambda row: (row['path'], row['position']))


def test_the_best_hit_is_the_best_frame_of_a_plain_search(archive, model, videos):
    predictor, best = predictor_of(model), []
    words = predictor.embed(['a person falls'], prompt='name').embeddings[0]
    for video in videos.rglob('*.mp4'):
        for time, frame in iter_frames(video, predictor.preprocessor.short_side):
            if time % 1 == 0 and time < 5:
                cosine = predictor.encode([predictor.preprocessor.finish([frame])]).clip[0] @ words
                best.append((float(cosine), str(video), time + 0.5))
    hits = archive.search('a person falls', top_k=3)
    assert (hits[0].score, hits[0].video, hits[0].peak) == pytest.approx(max(best), abs=2e-3)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_fast_search_and_server_store_no_words(model, videos, tmp_path, capsys, monkeypatch):
    def make_app(predictor, *_, **settings):
        predictor.embed(['a secret', 'another'])

    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / 'store'))
    monkeypatch.setattr('mmovar.server.app.make_app', make_app)
    monkeypatch.setattr('uvicorn.Server.run', lambda *_: None)
    flags = '--index', tmp_path / 'fast', '--fast'
    assert command(capsys, 'index', videos / 'a.mp4', '--model', model, *flags)[0] == 0
    assert command(capsys, 'serve', '--port', 0, *flags)[0] == 0  # It begins with a search.
    assert {each.title.rpartition(': ')[2] for each in store.usage()} == {
        'the int8 encoder',
        'frames',
        'prompts',
    }
    (tower,) = (tmp_path / 'store').glob('*/*/tower')
    assert not [file for file in tower.parent.iterdir() if len(file.name) == 32]


def test_a_timeline_encodes_only_what_the_index_lacks(empty_store, model, tmp_path, encoded):
    write_video(path := tmp_path / 'a.mp4', blotches(24), 4)
    mmovar.Archive(tmp_path / 'index', model=model).update([path])
    assert len(encoded) == 6
    for window in (1, 3):  # The first has a moment for each frame.
        predictor_of(model).timeline(path, ['run', 'sit'], window=window)
        assert len(encoded) == 24


def test_a_moved_video_is_not_encoded_again(archive, videos, encoded):
    (before,) = archive.search('run', top_k=1)
    moved = videos.rename(videos.with_name('moved'))
    encoded.clear()
    update = archive.update([moved])
    assert (update.added, update.removed, len(encoded)) == (3, 3, 0)
    (after,) = archive.search('run', top_k=1)
    assert after.to_dict() == before.to_dict() | dict(video=str(after.video))
    assert after.video == before.video.replace('/videos/', '/moved/')


def test_a_server_loads_the_indexs_model_once(archive, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(loading, 'from_checkpoint', load := Mock(wraps=loading.from_checkpoint))
    monkeypatch.setattr('uvicorn.Server.run', lambda *_: None)
    assert (
        command(capsys, 'serve', '--port', 0, '--index', tmp_path / 'index', '--frames', 2)[0] == 0
    )
    assert load.call_count == 1


def test_a_fast_index_stays_fast_and_an_exact_one_exact(archive, model, videos, tmp_path, capsys):
    flags = '--index', tmp_path / 'fast', '--model', model
    assert command(capsys, 'index', videos / 'a.mp4', *flags, '--fast')[0] == 0
    assert command(capsys, 'index', videos, *flags)[0] == 0
    for fast, exact in zip(rows_of(tmp_path / 'fast'), rows_of(tmp_path / 'index'), strict=True):
        assert 0 < np.abs(np.subtract(fast.pop('vector'), exact.pop('vector'))).max() < 0.05
        assert fast == exact
    assert json.loads((tmp_path / 'fast/index.json').read_text())['fast'] is True
    status, _, err = command(capsys, 'index', videos, '--index', tmp_path / 'index', '--fast')
    assert status == 1 and 'was made without --fast' in err


def test_an_example_finds_itself_and_is_cut_out(archive, videos, tmp_path, capsys):
    flags = ['--like', f'{videos}/deep/c.mp4#t=2,3', '--index', tmp_path / 'index', '--top-k', 2]
    status, out, _ = command(capsys, 'search', *flags, '--json', '--cut', tmp_path / 'cut')
    first, _ = map(json.loads, out.splitlines())
    assert (status, first['video'], first['peak']) == (0, f'{videos}/deep/c.mp4', 2.5)
    assert first['start'] <= 2 < 3 <= first['end'] and first['score'] > 0.999
    clip, _ = sorted((tmp_path / 'cut').iterdir())
    assert probe(clip).duration == first['end'] - first['start']


def test_only_new_changed_and_deleted_videos_are_handled(archive, videos, tmp_path):
    (videos / 'a.mp4').unlink()
    write_video(videos / 'deep/c.mp4', blotches(8, 7), 4)
    write_video(videos / os.fsdecode(b'caf\xe9.mp4'), blotches(4, 8), 4)
    update = mmovar.Archive(tmp_path / 'index').update(videos)
    assert (update.added, update.removed) == (2, 1)
    assert archive.videos() == sorted(map(str, videos.rglob('*.mp4')))
    mmovar.Archive(tmp_path / 'anew', model=archive.model).update(videos)
    assert rows_of(tmp_path / 'index') == rows_of(tmp_path / 'anew')


def test_no_model_is_loaded_for_no_change_or_a_bad_file(
    archive, model, videos, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(loading, 'from_checkpoint', None)
    (videos / 'bad.mp4').write_text('No video.')
    flags = ['index', videos, '--index', tmp_path / 'index', '--model', model]
    status, out, err = command(capsys, *flags)
    assert status == 1 and '0 added, 0 removed, 1 unreadable' in out and 'bad.mp4' in err


def test_other_folders_and_missing_disks_keep_their_videos(archive, videos, tmp_path):
    write_video(tmp_path / 'more/d.mp4', blotches(4), 4)
    videos.rename(tmp_path / 'unmounted')
    archive.update([tmp_path / 'more'])
    with pytest.raises(InputError, match='no such video or folder'):
        archive.update([videos])
    videos.mkdir()
    (videos / '.DS_Store').touch()
    with pytest.raises(InputError, match='holds no videos'):
        archive.update([videos])
    (tmp_path / 'unmounted').rename(tmp_path / '.hidden')
    write_video(tmp_path / 'e.mp4', blotches(4), 4)
    assert archive.update([tmp_path]).removed == 0
    shutil.rmtree(videos)
    assert archive.update([tmp_path / 'e.mp4']).removed == 0
    assert len(archive.update([tmp_path]).missing) == 3
    assert {hit.state for hit in archive.search('run', top_k=20)} == {'ok', 'missing'}
    assert archive.update([tmp_path], prune=True).removed == 3


def test_a_link_doubles_nothing(archive, videos):
    (videos / 'again').symlink_to(videos / 'deep')
    assert archive.update([videos]).added == archive.update([videos / 'again']).added == 0
    assert len(archive.videos()) == 3


def test_a_changed_video_is_marked_and_a_kill_loses_none(archive, videos, tmp_path):
    def stop(share):
        if share > 0.5:
            raise KeyboardInterrupt

    for video in videos.rglob('*.mp4'):
        write_video(video, blotches(6, 9), 4)
    (hit,) = archive.search('run', top_k=1)
    with pytest.raises(VideoError, match='marked changed'):
        hit.cut(tmp_path / 'cut.mp4')
    with pytest.raises(KeyboardInterrupt):
        archive.update([videos], stop)
    assert len(archive.videos()) == 3
    archive.update([videos])
    assert len(archive.videos()) == 3
    assert {hit.state for hit in archive.search('run')} == {'ok'}


def test_small_updates_do_not_copy_the_table(archive, videos, tmp_path):
    def files():
        return set((tmp_path / 'index/frames.lance/data').iterdir())

    for number in range(4):
        before = files()
        write_video(videos / f'{number}.mp4', blotches(2, number), 4)
        archive.update([videos])
        assert len(files() - before) == 1


def test_another_programs_folder_is_not_advised_away(videos, model):
    (videos / 'index.json').write_text('{"pages": []}')
    with pytest.raises(InputError, match=r'not that of an mmovar index\. Name another folder\.$'):
        mmovar.Archive(videos, model=model).update([videos])


def test_a_folder_of_frames_needs_its_rate(model, tmp_path):
    (folder := tmp_path / 'footage/take').mkdir(parents=True)
    for number, frame in enumerate(blotches(3).repeat(4, axis=0)):
        Image.fromarray(frame).save(folder / f'{number}.png')
    (error,) = mmovar.Archive(tmp_path / 'index', model=model).update([folder.parent]).unreadable
    assert '--fps' in error.cause
    mmovar.Archive(tmp_path / 'index', model=model, fps=4).update([folder.parent])
    (hit,) = mmovar.Archive(tmp_path / 'index').search_like(folder / '9.png', top_k=1)
    hit.cut(tmp_path / 'cut.mp4')
    assert (hit.peak, hit.end, probe(tmp_path / 'cut.mp4').duration) == (2.5, 3, 3 - hit.start)


def test_an_interruption_loses_only_the_video_in_hand(
    archive, model, videos, tmp_path, monkeypatch
):
    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr(along, '_LEAST_FRAMES', 1)
    monkeypatch.setattr(along, '_SHARES', 16)
    broken = mmovar.Archive(tmp_path / 'broken', model=model)
    with pytest.raises(KeyboardInterrupt):
        broken.update(videos, interrupt)
    assert len(rows_of(tmp_path / 'broken')) == 5
    assert broken.update(videos).added == 2
    assert_same(tmp_path / 'broken', tmp_path / 'index')


def assert_same(index, other):
    for ours, theirs in zip(rows_of(index), rows_of(other), strict=True):
        np.testing.assert_allclose(ours.pop('vector'), theirs.pop('vector'), atol=1e-3)
        assert ours == theirs


def test_two_ranks_give_the_same_index_as_one(archive, model, videos, tmp_path):
    for number in range(40):
        shutil.copy(videos / 'a.mp4', videos / f'{number}.mp4')
    archive.update(videos)
    launcher = [sys.executable, '-m', 'torch.distributed.run', '--standalone', '--nproc-per-node=2']
    flags = ['index', videos, '--index', tmp_path / 'shared', '--model', model]
    out = subprocess.check_output([*launcher, '-m', 'mmovar', *flags], text=True)
    assert sum(int(line.split(': ')[1].split()[0]) for line in out.splitlines()) == 43
    assert out.count('by this process') == 2
    assert_same(tmp_path / 'shared', tmp_path / 'index')


@pytest.mark.parametrize(
    ('config', 'reason'),
    [
        ('simva/k400_zs', 'every patch'),
        ('mlkd_clip/k400_b2n', 'mixes'),
        ('a5/hmdb51_b2n', 'cosine'),
    ],
)
def test_a_model_that_cannot_be_indexed_is_refused(config, reason, videos, tmp_path):
    with pytest.raises(InputError, match=reason):
        model = small_checkpoint(config, tmp_path / 'model.pth')
        mmovar.Archive(tmp_path / 'index', model=model).update(videos)
    assert not (tmp_path / 'index').exists()


def test_the_index_knows_its_model_wherever_that_moves(archive, model, videos, tmp_path):
    index, moved = tmp_path / 'index', shutil.copy(model, tmp_path / 'moved.pth')
    mmovar.Archive(index, model=moved).update(videos)
    assert [hit.to_dict() for hit in mmovar.Archive(index).search('run')] == [
        pytest.approx(hit.to_dict(), abs=1e-4) for hit in archive.search('run')
    ]
    small_checkpoint('vifi_clip/k400_zs', moved, model__clip__architecture__embed_dim=4)
    with pytest.raises(InputError, match='has changed since'):
        mmovar.Archive(index).search('run')


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['search', 'run', '--index', 'nowhere'], 'There is no index'),
        (['search', '--index', 'index'], 'either words'),
        (['search', 'videos/a.mp4', '--index', 'index'], 'use --like'),
        (['search', 'run', '--index', 'index', '--top-k', 1001], '1 to 1,000'),
        (['search', 'run', '--index', 'index', '--cut', 'videos'], 'not empty'),
        (['index', 'videos', '--index', 'videos'], 'is no index'),
        (['index', 'videos', '--index', 'index', '--every', 2], 'a frame every 1 s'),
        (['index', 'videos', '--index', 'new', '--every', 'nan'], '--every is nan'),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, archive, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = command(capsys, *arguments)
    assert (status, out, err.count('\n')) == (1, '', 1)
    assert message in err


def test_a_newer_format_and_a_missing_extra_are_named(archive, tmp_path, capsys, monkeypatch):
    flags = ['search', 'run', '--index', tmp_path / 'index']
    (tmp_path / 'index/index.json').write_text('{"format": 3}')
    assert 'Upgrade mmovar' in command(capsys, *flags)[2]
    monkeypatch.setattr(errors, 'find_spec', lambda module: None)
    assert 'pip install lancedb' in command(capsys, *flags)[2]
    assert 'pip install fastapi uvicorn' in command(capsys, 'serve')[2]


def test_a_disk_without_hard_links_is_named_before_any_work(archive, videos, tmp_path, monkeypatch):
    monkeypatch.setattr(os, 'link', Mock(side_effect=PermissionError('Operation not permitted')))
    for each in (archive, mmovar.Archive(tmp_path / 'new', model='nothing of the kind')):
        write_video(videos / 'more.mp4', blotches(), 4)
        with pytest.raises(InputError, match=r'no hard links.*another disk') as raised:
            each.update([videos])
        assert 'remove' not in str(raised.value)
    assert archive.search('jump')
