import pytest

from mmovar.features import store
from tests.tiny import small_checkpoint


@pytest.fixture(scope='session')
def vifi(tmp_path_factory):
    return small_checkpoint('vifi_clip/k400_zs', tmp_path_factory.mktemp('vifi') / 'vifi.pth')


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / 'store'))
    return tmp_path / 'store'
