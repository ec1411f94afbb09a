import shutil
from pathlib import Path

import pytest

from mmovar.catalog import is_prepared
from mmovar.catalog.lists.prepared import read_prepared
from mmovar.errors import InputError

SAMPLE = Path(__file__).parents[2] / 'samples/prepared_v1'


def test_version_1_keeps_opening():
    listed, unusable = read_prepared('hmdb51', SAMPLE, 'split1')
    assert listed.files == ['kick/a b.avi', 'gone.avi', 'mmovar_transcoded/sword/c.avi.mp4']
    assert [listed.classes[label] for label in listed.labels] == ['kick', 'kick ball', 'sword']
    assert (listed.checksum, list(unusable)) == ('0123abcd', ['gone.avi'])


def test_is_prepared(tmp_path):
    assert is_prepared('HMDB-51', SAMPLE)
    assert not is_prepared('hmdb51', SAMPLE, 'novel')
    assert not is_prepared('ucf101', SAMPLE)
    assert not is_prepared('hmdb51', tmp_path)


@pytest.mark.parametrize(
    ('file', 'old', 'new', 'message'),
    [
        ('manifest.json', '"version": 1', '"version": 2', 'from a newer mmovar'),
        ('manifest.json', 'hmdb51', 'ucf101', 'is for ucf101'),
        ('manifest.json', '}', '', 'is damaged'),
        ('split1.txt', 'gone.avi 21\n', '', 'was changed'),
        ('split1.txt', '21', '51', 'was changed'),
    ],
)
def test_other_content_is_refused(tmp_path, file, old, new, message):
    root = shutil.copytree(SAMPLE, tmp_path / 'root')
    path = root / 'mmovar_lists' / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f'{message}.* mmovar prepare hmdb51'):
        read_prepared('hmdb51', root, 'split1')
