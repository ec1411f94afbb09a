import shutil
from pathlib import Path

import pytest

from mmovar.catalog import BENCHMARKS, get_benchmark, is_prepared
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.cli import main
from mmovar.errors import InputError
from mmovar.research.preparation.prepare import prepare
from mmovar.video import count_frames, probe
from tests.stand_ins import lay_out_benchmark, link, tiny_video


def named(benchmark, root, list_name):
    listed, unusable = read_prepared(benchmark, root, list_name)
    pairs = zip(listed.files, listed.labels, strict=True)
    return {file: listed.classes[label] for file, label in pairs if file not in unusable}


def replace(path, content):
    path.unlink()  # It is one of several links to its file.
    path.write_bytes(content)


@pytest.fixture
def clip(tmp_path):
    return tiny_video(tmp_path / '.clip.mp4')


@pytest.mark.parametrize('name', BENCHMARKS)
def test_every_list_finds_its_videos(tmp_path, name):
    report = prepare(name, tmp_path, lay_out_benchmark(name, tmp_path) / 'datasets_splits')
    assert (report.missing, report.broken) == ([], {})
    assert 'differ from the standard' in report.notes[0]
    for list_name in report.lists:
        for file, action in named(name, tmp_path, list_name).items():
            label = get_benchmark(name).classes.index(action)
            assert (tmp_path / file).samefile(tmp_path / '.clips' / f'{label}.mp4')


def test_the_command_reports_and_a_second_run_opens_only_what_changed(tmp_path, capsys):
    lists = lay_out_benchmark('hmdb51', tmp_path)
    gone, broken = sorted(tmp_path.glob('pour/*'))[:2]
    sound = broken.read_bytes()
    gone.unlink()
    replace(broken, b'<html>')
    assert main(['prepare', 'HMDB-51', '--root', str(tmp_path), '--lists', str(lists)]) == 0
    printed = capsys.readouterr().out
    assert f'Missing: {gone.name}' in printed and f'Broken: pour/{broken.name}' in printed

    again = prepare('hmdb51', tmp_path, lists)
    assert (again.opened, again.missing, len(again.broken)) == (0, [gone.name], 1)
    replace(broken, sound)
    mended = prepare('hmdb51', tmp_path, lists)
    assert (mended.opened, mended.broken) == (1, {})


def test_an_interrupted_run_keeps_its_checks(tmp_path):
    def interrupt(share):
        raise KeyboardInterrupt

    lists = lay_out_benchmark('ssv2', tmp_path)
    with pytest.raises(KeyboardInterrupt):
        prepare('ssv2', tmp_path, lists, progress=interrupt)
    assert not is_prepared('ssv2', tmp_path)
    assert prepare('ssv2', tmp_path, lists).opened == len(list(tmp_path.rglob('*.webm'))) - 1


def test_transcoded_copies_are_used_while_they_are_fresh(tmp_path):
    lists = lay_out_benchmark('k600', tmp_path, classes=1)
    large = tmp_path / next(iter(sorted(tmp_path.glob('videos_val/acting*/*'))))
    tiny_video(large, frames=3, size=(288, 384))
    originals = {path: path.read_bytes() for path in tmp_path.glob('videos_val/*/*')}
    assert prepare('k600', tmp_path, lists, transcode=True).copies == len(originals)
    assert {path: path.read_bytes() for path in originals} == originals
    (copy,) = named('k600', tmp_path, 'split1')
    assert (probe(tmp_path / copy).height, count_frames(tmp_path / copy)) == (256, 3)

    plain = prepare('k600', tmp_path, lists)
    assert (plain.opened, plain.copies) == (0, len(originals))
    tiny_video(large, frames=5)
    prepare('k600', tmp_path, lists)
    assert [tmp_path / file for file in named('k600', tmp_path, 'split1')] == [large]


def test_wrong_folders(tmp_path):
    lists = lay_out_benchmark('ssv2', tmp_path / 'ssv2')
    lay_out_benchmark('ucf101', tmp_path / 'ucf')
    for message, arguments in {
        'no benchmark': ('ssv3', tmp_path, lists),
        'no such folder': ('ssv2', tmp_path / 'absent', lists),
        'holds no videos': ('ssv2', lists, lists),
        'has none of': ('ssv2', tmp_path / 'ucf', lists),
        'lacks datasets_splits': ('ucf101', tmp_path / 'ucf', lists),
    }.items():
        with pytest.raises(InputError, match=message):
            prepare(*arguments)


def test_hmdb_names_with_other_punctuation(tmp_path):
    lists = lay_out_benchmark('hmdb51', tmp_path)
    for video in tmp_path.glob('pour/*'):
        video.rename(video.with_name(video.name.translate(str.maketrans('#;[]!', '_____'))))
    assert prepare('hmdb51', tmp_path, lists).missing == []


def test_a_replacement_serves_for_a_broken_video(tmp_path):
    lists = lay_out_benchmark('k600', tmp_path)
    video = min(tmp_path.glob('videos_val/*/*'))
    link(video, tmp_path / 'with_replacements' / video.name)
    replace(video, b'')
    assert prepare('k600', tmp_path, lists).broken == {}


@pytest.mark.parametrize(
    ('stored', 'list_path', 'text'),
    [
        ('train/air_drumming/{id}_000001_000011.mp4', 'none.txt', ''),
        (
            'train/{id}_000001_000011.mp4',
            'annotations/train.csv',
            'label,youtube_id,time_start,time_end,split\nair drumming,{id},1,11,train\n'
            'abseiling,{held_out},50,60,train\n',
        ),
        ('videos_train/{id}.mp4', 'kinetics400_train_list_videos.txt', '{id}.mp4 1\n'),
    ],
)
def test_kinetics_training_list(tmp_path, clip, stored, list_path, text):
    lists = lay_out_benchmark('k400', tmp_path)
    shutil.rmtree(tmp_path / 'videos_train')
    link(clip, tmp_path / 'test/abseiling/unlisted_id.mp4')
    assert 'no training list' in prepare('k400', tmp_path, lists).notes[-1]
    with pytest.raises(InputError, match="without the list 'train'"):
        read_prepared('k400', tmp_path, 'train')

    ids = dict(id='-abc_defghi', held_out=min(tmp_path.glob('videos_val/*/*')).name[:11])
    link(clip, tmp_path / stored.format(**ids))
    (tmp_path / list_path).parent.mkdir(exist_ok=True)
    (tmp_path / list_path).write_text(text.format(**ids))
    assert prepare('k400', tmp_path, lists).lists['train'] == (1, 1, 0, 0)
    assert named('k400', tmp_path, 'train') == {stored.format(**ids): 'air drumming'}


def real_files(real_data, benchmark, list_name):
    path = real_data / 'lists' / get_benchmark(benchmark).lists[list_name].path
    return [line.split()[0] for line in path.read_text().splitlines()]


def test_real_hmdb_names_in_class_folders(real_data, tmp_path, clip):
    truth = {}
    for path in (real_data / 'official/hmdb51').iterdir():
        action = path.name.removesuffix('_test_split1.txt')
        for file, mark in map(str.split, path.read_text().splitlines()):
            if mark == '2' and (set(file) & set('!+#;[]()&') or action in ('kick', 'sword')):
                link(clip, tmp_path / 'videos' / action / file)
                truth[f'videos/{action}/{file}'] = action.replace('_', ' ')
    report = prepare('hmdb51', tmp_path, real_data / 'lists')
    assert (report.lists['split1'], report.notes) == ((1530, len(truth), 1530 - len(truth), 0), [])
    assert named('hmdb51', tmp_path, 'split1') == truth
    assert named('hmdb51', tmp_path, 'base') | named('hmdb51', tmp_path, 'novel') == truth


def test_real_ucf_bare_names_in_class_folders(real_data, tmp_path, clip):
    files = (real_data / 'official/ucf101/testlist01.txt').read_text().split()[::60]
    for file in files:
        link(clip, tmp_path / 'UCF-101' / file)
    prepare('ucf101', tmp_path, real_data / 'lists')
    assert named('ucf101', tmp_path, 'split1') == {f'UCF-101/{f}': f.split('/')[0] for f in files}


def test_real_ssv2_as_webm_or_mp4(real_data, tmp_path, clip):
    first, second = real_files(real_data, 'ssv2', 'test')[:2]
    link(clip, tmp_path / '20bn-something-something-v2' / first)
    link(clip, tmp_path / 'videos' / Path(second).with_suffix('.mp4'))
    counts = prepare('ssv2', tmp_path, real_data / 'lists').lists['test']
    assert counts == (24_777, 2, 24_775, 0)


def test_real_k600_from_three_folders_under_both_namings(real_data, tmp_path, clip):
    files = real_files(real_data, 'k600', 'split1')
    train, val, test = (next(f for f in files if f.startswith(s)) for s in ('train', 'val', 'test'))
    stored = [train, f'videos_val/x/{Path(val).name[:11]}.mp4', f'{test}.mkv', files[-1]]
    # Another part of the same YouTube video is another clip.
    for file in [*stored, f'{files[1][:-18]}_999990_999999.mp4']:
        link(clip, tmp_path / file)
    counts = prepare('k600', tmp_path, real_data / 'lists').lists['split1']
    assert counts == (14_084, 4, 14_080, 0)
    assert sorted(named('k600', tmp_path, 'split1')) == sorted(stored)


def test_real_k400_validation_videos_stay_out_of_training(real_data, tmp_path, clip):
    validated = Path(real_files(real_data, 'k400', 'test')[0]).name
    trained = Path(real_files(real_data, 'k400', 'base_train_1')[0]).name
    link(clip, tmp_path / 'abseiling' / validated)
    link(clip, tmp_path / 'getting a tattoo' / trained)
    prepare('k400', tmp_path, real_data / 'lists')
    assert named('k400', tmp_path, 'test') == {f'abseiling/{validated}': 'abseiling'}
    expected = {f'getting a tattoo/{trained}': 'getting a tattoo'}
    assert named('k400', tmp_path, 'train') == named('k400', tmp_path, 'base_train_1') == expected
