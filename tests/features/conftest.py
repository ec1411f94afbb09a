import pytest

from mmovar.models.backbones import CLIPBackbone


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """An empty store for each test."""
    monkeypatch.setenv('MMOVAR_FEATURES', str(tmp_path / 'store'))
    return tmp_path / 'store'


@pytest.fixture
def encoded(monkeypatch):
    """The frames that reach the backbone, without the store's probe, which is noise."""
    frames, extract = [], CLIPBackbone.extract

    def counting(self, batch, request):
        each = batch.transpose(1, 2).flatten(0, 1)
        frames.extend(frame for frame in each if frame.diff().abs().mean() < 1)
        return extract(self, batch, request)

    monkeypatch.setattr(CLIPBackbone, 'extract', counting)
    return frames
