import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timezone

import av
import numpy as np
import pytest

import mmovar
from mmovar import Archive
from mmovar.errors import InputError
from mmovar.store.marks import FILE, Mark, Marks
from mmovar.tasks.labelled import read_labelled
from mmovar.tasks.results import Event
from mmovar.tasks.search import queries, scope
from mmovar.tasks.search.teaching import as_list
from mmovar.video import write_video
from tests.predicting import blotches, command, predictor_of
from tests.scenes import flashing
from tests.tiny import small_checkpoint

WORDS = 'a blue light'


def lit(path, seed):
    """Twelve seconds of a room, in which a light is on from 4 to 8 if the seed is even."""
    frames = np.random.default_rng(seed).normal((120, 90, 60), 6, (12, 3, 4, 3)).astype(np.uint8)
    frames[4:8, 1, 1:3] = (60, 90, 255) if seed % 2 == 0 else (200, 90, 0)
    write_video(path, frames.repeat(8, 1).repeat(8, 2), 1)
    return path


@pytest.fixture
def archive(vifi, tmp_path):
    for seed in range(8):
        lit(
            tmp_path
            / 'videos'
            / ('hall', 'hall 2')[seed // 4]
            / f'2026-05-0{seed + 1}_08-00-00.mp4',
            seed,
        )
    archive = Archive(tmp_path / 'index', model=vifi)
    archive.update([tmp_path / 'videos'])
    return archive


def teach(archive):
    first, second, *_ = (video for video in archive.videos() if 'hall 2' not in video)
    return [
        archive.mark(Event(label=WORDS, video=video, start=start, end=start + 4, score=1), right)
        for video, start, right in ((first, 4, True), (first, 0, False), (second, 4, False))
    ]


def days(hits):
    return sorted(int(hit.video.rpartition('_')[0][-2:]) for hit in hits)


def test_a_search_is_narrowed_by_folder_and_time(archive, tmp_path, capsys):
    assert set(days(archive.search(WORDS, within=tmp_path / 'videos' / 'hall', top_k=50))) == {
        1,
        2,
        3,
        4,
    }
    hits = archive.search(WORDS, after='2026-05-03 08:00:09', before=datetime(2026, 5, 5), top_k=50)
    assert set(days(hits)) == {3, 4} and min(hit.start for hit in hits if '05-03' in hit.video) == 9
    flags = ['search', WORDS, '--index', tmp_path / 'index']
    out = command(
        capsys, *flags, '--in', tmp_path / 'videos' / 'hall 2', '--before', '2026-05-06', '--json'
    )[1]
    assert out and all('05-05' in json.loads(line)['video'] for line in out.splitlines())
    for more, message in [
        (['--in', tmp_path / 'videos' / 'hal'], 'has no video in'),
        (['--after', '2026'], 'is no time'),
        (['--after', '2026-05-02', '--before', '2026-05-02'], 'not earlier'),
        (['--after', '2027-01-01'], 'there and then'),
    ]:
        assert message in command(capsys, *flags, *more)[2]


def test_a_recordings_time_is_its_names_its_headers_or_its_files(vifi, tmp_path):
    with av.open(stated := tmp_path / 'a.mp4', 'w') as container:
        container.metadata['creation_time'] = '2025-03-04T05:06:07Z'
        stream = container.add_stream('libx264', 1, width=32, height=24)
        container.mux(
            [*stream.encode(av.VideoFrame.from_ndarray(blotches(1)[0])), *stream.encode(None)]
        )
    assert (
        scope.recorded(str(stated), 1) == datetime(2025, 3, 4, 5, 6, 7, 0, timezone.utc).timestamp()
    )
    named = shutil.copy(stated, tmp_path / 'ch01_20240102030405_20240102040000.mp4')
    assert scope.recorded(str(named), 1) == datetime(2024, 1, 2, 3, 4, 5).timestamp()
    with av.open(raw := tmp_path / '20249999999999.h264', 'w') as container:
        stream = container.add_stream('libx264', 25, width=32, height=24)
        for frame in blotches(100):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode(None))
    os.utime(raw, (0, 1e9))
    (archive := Archive(tmp_path / 'index', model=vifi)).update([raw])
    hits = archive.search(WORDS, after=datetime.fromtimestamp(1e9 - 1))
    assert [(hit.start, hit.end) for hit in hits] == [(3, 4)]


def test_a_match_must_lead_the_neutral_labels(archive, vifi, monkeypatch, tmp_path, capsys):
    (hit,) = archive.search(WORDS, top_k=1)
    model = predictor_of(vifi)
    text = model.embed([WORDS], prompt='photo_of', background=())
    frame = model.clip(
        mmovar.video.source.Source(hit.video).cut(hit.peak - 0.5, hit.peak)
    ).features()
    logits = model.recognizer.score(frame, text).mean(dim=0)
    for margin, is_match in ((-0.1, True), (0.1, False)):
        monkeypatch.setattr(queries, 'LEAD', float(logits[0] - logits[1:].mean()) + margin)
        assert archive.search(WORDS, top_k=1)[0].is_match == is_match
        err = command(capsys, 'search', WORDS, '--index', tmp_path / 'index', '--top-k', 1)[2]
        assert ('Nothing like it' in err) != is_match


def test_marks_rank_other_videos_without_encoding(archive, encoded, tmp_path):
    before = archive.search(WORDS, top_k=4)
    marks = teach(archive)
    hits = archive.search(WORDS.upper(), top_k=4)
    assert days(hits) == [1, 3, 5, 7] != days(before) and not encoded
    assert all((hit.start, hit.end) == (4, 8) for hit in hits)
    assert days(hit for hit in hits if hit.mark == 'right') == [1]
    assert not any(
        '05-02' in it.video and it.start < 8 and it.end > 4
        for it in archive.search(WORDS, top_k=99)
    )
    assert archive.search(WORDS, top_k=4, marks=False) == before
    assert all(archive.marks.undo(mark.id) for mark in marks)
    assert archive.search(WORDS, top_k=4) == before


@pytest.mark.parametrize('is_right', [False, True])
def test_a_first_mark_leaves_the_matches_matches(is_right, archive, monkeypatch):
    monkeypatch.setattr(queries, 'LEAD', -99)
    archive.mark(archive.search(WORDS, top_k=99)[0 if is_right else -1], is_right)
    hits = archive.search(WORDS)
    assert all(hit.is_match for hit in hits) and hits[0].score > 0.5


def test_marks_survive_a_move_and_an_index_of_another_model(archive, tmp_path):
    teach(archive)
    shutil.rmtree(tmp_path / 'index')
    other = small_checkpoint(
        'vifi_clip/k400_zs', tmp_path / 'other.pth', model__clip__architecture__embed_dim=12
    )
    first = min((tmp_path / 'videos').rename(tmp_path / 'moved').glob('hall/*'))
    first.rename(first.with_name(f'renamed {first.name}'))
    (again := Archive(tmp_path / 'index', model=other)).update([tmp_path / 'moved'])
    assert days(again.search(WORDS, top_k=4)) == [1, 3, 5, 7]
    assert days(hit for hit in again.search(WORDS, top_k=4) if hit.mark) == [1]
    (listing := tmp_path / 'marks.csv').write_text(as_list(again.teacher.located(again.marks.of())))
    videos = read_labelled(listing).videos
    assert [videos.classes[label] for label in videos.labels] == [WORDS, *[f'not {WORDS}'] * 2]
    assert all('/moved/' in file for file in videos.files)


def mark_of(start, is_right=True):
    return Mark(0, 'a', '/a.mp4', 'abc', start, start + 1, is_right, '', np.ones(2))


def test_the_newer_mark_holds_until_it_is_undone(tmp_path):
    marks = Marks(tmp_path / 'marks')
    assert marks.of() == [] and not marks.folder.exists()
    _, newer = marks.add(mark_of(1)), marks.add(mark_of(1.3, False))
    assert [it.is_right for it in marks.of('A')] == [False]
    marks.undo(newer)
    assert [it.is_right for it in marks.of('A')] == [True] and not marks.undo(99)
    marks.add(replace(mark_of(1.2, False), end=1.3))
    assert [it.is_right for it in marks.of('A')] == [False, True]
    sqlite3.connect(marks.folder / FILE).execute('PRAGMA user_version = 2')
    with pytest.raises(InputError, match='newer format 2'):
        marks.of()


def test_marks_of_two_writers_survive_their_kill(tmp_path):
    program = (
        'import sys, itertools, pathlib, numpy; from mmovar.store.marks import *\n'
        'marks = Marks(pathlib.Path(sys.argv[1]))\n'
        'for n in itertools.count():\n'
        "    mark = Mark(0, sys.argv[2], '/a', 'c', n, n + 1, True, '', numpy.ones(2))\n"
        '    print(marks.add(mark), flush=True)'
    )
    writers = [
        subprocess.Popen([sys.executable, '-c', program, tmp_path, it], stdout=subprocess.PIPE)
        for it in 'ab'
    ]
    told = []
    for writer in writers:
        told += [int(writer.stdout.readline()) for _ in range(20)]
        writer.send_signal(signal.SIGKILL)
        told += map(int, writer.communicate()[0].split())
    assert len(set(told)) == len(told) and {mark.id for mark in Marks(tmp_path).of()} >= set(told)


def test_what_was_taught_is_a_model_for_timelines(archive, tmp_path):
    with pytest.raises(InputError, match='marked right'):
        archive.save_model(WORDS)
    teach(archive)
    first, second = (archive.save_model(WORDS) for _ in range(2))
    assert (first.parent, second.name) == (
        tmp_path / 'index.marks' / 'models',
        'a_blue_light_2.safetensors',
    )
    model = predictor_of(first)
    (event,) = model.timeline(lit(tmp_path / 'on.mp4', 20), one_shot=True).segments
    assert event.label == WORDS and 4 <= event.start < 6 and 8 <= event.end <= 10
    assert model.timeline(lit(tmp_path / 'off.mp4', 21), one_shot=True).segments == []


def test_a_detector_searches_with_its_fit(detector, vifi, tmp_path):
    video = flashing(tmp_path / 'a.mp4', [3, 9], 14, seed=99)
    Archive(tmp_path / 'index', model=vifi, every=0.5).update([video])
    fitted = Archive(tmp_path / 'index', model=detector[1])
    hits = [hit for hit in fitted.search('flashes') if hit.is_match]
    assert sorted(hit.start for hit in hits) == [3, 9]
    with pytest.warns(UserWarning, match='without the fit'):
        fitted.search('wave a flag')


def test_an_adapted_model_tells_directions_apart(vifi, tmp_path):
    def fade(path, levels, seed):
        noise = np.random.default_rng(seed).integers(6, size=(len(levels), 2, 2, 3))
        frames = np.add([(150, 90, level) for level in levels], noise.transpose(1, 2, 0, 3))
        write_video(
            path, frames.transpose(2, 0, 1, 3).astype(np.uint8).repeat(8, 1).repeat(8, 2), 1
        )

    for seed in range(12):
        name, way = (('jump', 1), ('wave a flag', -1))[seed % 2]
        fade(tmp_path / 'clips' / name / f'{seed}.mp4', [30, 120, 210][::way], seed)
    model = small_checkpoint('vifi_clip/k400_b2n', tmp_path / 'a.pth')
    mmovar.adapt(tmp_path / 'clips', model, group=r'\d+').save(tmp_path / 'fit.pth')
    fade(tmp_path / 'day.mp4', [30] * 3 + [120] + [210] * 4 + [120] + [30] * 3, 99)
    (archive := Archive(tmp_path / 'index', model=tmp_path / 'fit.pth')).update(
        [tmp_path / 'day.mp4']
    )
    assert [archive.search(name)[0].peak for name in ('jump', 'wave a flag')] == [3.5, 8.5]


@pytest.mark.parametrize('form', ['--json', '--csv'])
def test_hits_with_a_label_are_a_list(form, archive, tmp_path, capsys):
    flags = ['search', '--index', tmp_path / 'index', '--top-k', 3, form]
    parts = (
        command(capsys, *flags[:1], WORDS, *flags[1:])[1],
        command(capsys, flags[0], 'dark', *flags[1:], '--label', 'other')[1],
    )
    (listing := tmp_path / f'hits.{form[2:]}').write_text(''.join(parts))
    videos, best = read_labelled(listing).videos, archive.search(WORDS)[0]
    assert [videos.classes[label] for label in videos.labels] == [WORDS] * 3 + ['other'] * 3
    assert videos.files[0] == f'{best.video}#t={best.start:g},{best.end:g}'
