import pytest

from tests.families import write_siglip
from tests.hub import serve


@pytest.fixture(scope='session')
def saved_siglip(tmp_path_factory):
    folder = tmp_path_factory.mktemp('siglip')
    return folder, write_siglip(folder)


@pytest.fixture(scope='session')
def siglip(saved_siglip):
    """The ``clip`` entry of a small SigLIP in transformers' format."""
    return dict(weights=str(saved_siglip[0]))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    serve(monkeypatch, {})
