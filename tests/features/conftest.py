import pytest

from mmovar.models.backbones import CLIPBackbone


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """An empty store for each test."""
    monkeypatch.setenv('MMOVAR_FEATURES', str(tmp_path / 'store'))
    return tmp_path / 'store'


@pytest.fixture
def encoded(monkeypatch):
    """The clips that reach the backbone, without the store's probe, which is noise."""
    clips, extract = [], CLIPBackbone.extract

    def counting(self, batch, request):
        clips.extend(clip for clip in batch if clip.diff(dim=-1).abs().mean() < 1)
        return extract(self, batch, request)

    monkeypatch.setattr(CLIPBackbone, 'extract', counting)
    return clips
