import shutil

import pytest

from mmovar.errors import InputError, TrainingError
from mmovar.store.records import read_results
from mmovar.training.testing import run_test
from tests.runs import demo_config, train_demo


@pytest.fixture
def data(demo_data, tmp_path):
    return shutil.copytree(demo_data, tmp_path / 'data')


def test_training_names_a_bad_video_once_and_counts_its_replacements(data, tmp_path, capsys):
    (data / 'shapes/train/run/1.mp4').write_text('<html>')
    runner = train_demo(data, tmp_path / 'run', train_cfg__max_epochs=3)
    assert capsys.readouterr().out.count('run/1.mp4') == 1
    assert runner.message_hub.get_scalar('train/replaced_videos').current() >= 3
    assert runner.iter == 18


def test_training_stops_past_the_share(data, tmp_path):
    for video in (data / 'shapes/train').glob('*/[012].mp4'):
        video.write_bytes(b'')
    with pytest.raises(TrainingError, match=r'were unreadable, which is more than 10%'):
        train_demo(data, tmp_path / 'run', train_cfg__max_epochs=3)


def test_training_stops_when_nothing_is_readable(data, tmp_path):
    for video in (data / 'shapes/train').glob('*/*.mp4'):
        video.write_bytes(b'')
    with pytest.raises(TrainingError, match='in a row were unreadable'):
        train_demo(data, tmp_path / 'run')


def test_testing_replaces_nothing_and_says_what_was_scored(data, tmp_path):
    broken = data / 'shapes/base/run/0.mp4'
    broken.write_bytes(b'')
    figures = run_test(demo_config(data, tmp_path / 'run'))
    assert (figures['shapes/base/listed'], figures['shapes/base/scored']) == (3, 2)
    results = read_results(tmp_path / 'run')
    assert list(results['unreadable']) == [str(broken)]
    assert results['subsets'][0]['per_class'].keys() == {'jump', 'sit'}


def test_a_video_on_both_sides_is_refused_before_the_first_step(data, tmp_path):
    leak = {'test_dataloader__dataset__benchmarks__shapes__base__data_root': f'{data}/shapes/train'}
    with pytest.raises(InputError, match='12 videos are in both'):
        train_demo(data, tmp_path / 'run', **leak)
    leak['default_hooks__split_check__enabled'] = False
    assert train_demo(data, tmp_path / 'run', **leak).iter == 6


def test_a_novel_class_in_training_is_refused(data, tmp_path):
    (data / 'shapes/train/sit').rename(data / 'shapes/train/Wave')
    with pytest.raises(InputError, match="novel class 'wave' is a training class"):
        train_demo(data, tmp_path / 'run')


def test_missing_test_data_is_named_at_the_start(data, tmp_path, capsys):
    shutil.rmtree(data / 'shapes/novel')
    train_demo(data, tmp_path / 'run')
    assert "The test data can't be checked" in capsys.readouterr().out
