import os
from pathlib import Path

import pytest
from hypothesis import settings

import mmovar  # The repairs must be in place before a test imports MMAction2.

# Most tests expect the CPU's bits, and some fork. `make test-gpu` runs those that are for a GPU.
if not os.environ.get('MMOVAR_TEST_GPU'):
    os.environ['CUDA_VISIBLE_DEVICES'] = ''
os.environ['ORT_DISABLE_TELEMETRY'] = '1'

settings.register_profile('seeded', derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile('seeded')


@pytest.fixture(scope='session')
def real_data():
    """The folder of real lists and clips, which the repository can't carry."""
    if 'MMOVAR_TEST_DATA' not in os.environ:
        pytest.skip('MMOVAR_TEST_DATA does not point to the real lists and clips')
    return Path(os.environ['MMOVAR_TEST_DATA']).resolve()


@pytest.fixture(scope='session')
def demo_data(tmp_path_factory):
    """A ``data_root`` for the demo's configs, with a few videos of noise."""
    from tests.tiny import write_demo_data

    return write_demo_data(tmp_path_factory.mktemp('demo_data'))


@pytest.fixture(scope='session', autouse=True)
def own_feature_store(tmp_path_factory):
    """Keep the tests out of the user's store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('MMOVAR_FEATURES', str(tmp_path_factory.mktemp('features')))
        yield


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv('MMOVAR_FEATURES', str(tmp_path / 'store'))
    return tmp_path / 'store'


def checkpoint_fixture(name, config, **options):
    @pytest.fixture(scope='session', name=name)
    def fixture(tmp_path_factory):
        from tests.tiny import small_checkpoint

        return small_checkpoint(config, tmp_path_factory.mktemp(name) / f'{name}.pth', **options)

    return fixture


simva = checkpoint_fixture('simva', 'simva/k400_zs', model__neck__depth=1)
mlkd = checkpoint_fixture('mlkd', 'mlkd_clip/k400_b2n')
vifi = checkpoint_fixture('vifi', 'vifi_clip/k400_zs')


@pytest.fixture(scope='session')
def clip(tmp_path_factory):
    from mmovar.video import write_video
    from tests.predicting import blotches

    write_video(path := tmp_path_factory.mktemp('clip') / 'clip.mp4', blotches(12), 10)
    return path


@pytest.fixture
def encoded(monkeypatch):
    """The frames that reach the backbone, without the store's probe, which is noise."""
    from mmovar.models.backbones import CLIPBackbone

    frames, extract = [], CLIPBackbone.extract

    def counting(self, batch, request):
        each = batch.transpose(1, 2).flatten(0, 1)
        frames.extend(frame for frame in each if frame.diff().abs().mean() < 1)
        return extract(self, batch, request)

    monkeypatch.setattr(CLIPBackbone, 'extract', counting)
    return frames


@pytest.fixture
def colours_seen(simva, monkeypatch):
    from tests.colours import colour_model

    return colour_model(simva, monkeypatch)


@pytest.fixture(scope='session')
def site(tmp_path_factory):
    from tests.scenes import write_site

    return write_site(tmp_path_factory.mktemp('site'))


@pytest.fixture(scope='session')
def detector(site, vifi):
    """What fitting on the site says, and the checkpoint."""
    with pytest.warns(UserWarning, match='too little to know'):
        result = mmovar.adapt(site[0], vifi, events=site[1], window=2)
    result.save(path := site[1].with_name('detector.pth'))
    return result, path
