import pytest

from mmovar.video import write_video
from tests.predicting import blotches
from tests.tiny import small_checkpoint


@pytest.fixture(scope='session')
def simva(tmp_path_factory):
    path = tmp_path_factory.mktemp('simva') / 'simva.pth'
    return small_checkpoint('simva/k400_zs', path, model__neck__depth=1)


@pytest.fixture(scope='session')
def mlkd(tmp_path_factory):
    return small_checkpoint('mlkd_clip/k400_b2n', tmp_path_factory.mktemp('mlkd') / 'mlkd.pth')


@pytest.fixture(scope='session')
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp('clip') / 'clip.mp4'
    write_video(path, blotches(12), 10)
    return path
