import shutil
import sys
from collections import defaultdict
from copy import deepcopy
from types import ModuleType

import numpy as np
import open_clip
import pytest
import torch

from mmovar.checkpoints.conversion import _size_of
from mmovar.checkpoints.files import read_checkpoint
from mmovar.cli import main
from mmovar.config.loading import load_config
from mmovar.models.clip_source import CLIPSource
from mmovar.models.parts import build_part
from tests.tiny import (
    ARCHITECTURE,
    CLIP,
    VOCABULARY,
    as_arguments,
    perturb,
    small_model,
    small_sizes,
)


@pytest.fixture(scope='module')
def theirs():
    model = open_clip.CLIP(**ARCHITECTURE)
    perturb(model).token_embedding = small_model('clip/demo').text_encoder.tower.token_embedding
    return model


def in_layout(peer, model):
    state = model.state_dict()
    if peer not in ('vifi_clip', 'ost', 'maxi'):
        named = model.state_dict(prefix='model.') | {f'raw_model.{k}': 0 * state[k] for k in state}
        return 'model_state', named | {'projector_v.0.weight': torch.ones(8, 8)}
    named = model.visual.state_dict(prefix='image_encoder._orig_mod.')
    named |= {
        f'text_encoder.{name}': weight
        for name, weight in state.items()
        if not name.startswith(('visual', 'logit_scale'))
        if peer == 'ost' or not name.startswith('token_embedding')
    }
    named |= {'logit_scale': state['logit_scale'], 'prompt_learner.token_prefix': torch.ones(4)}
    return 'model', {f'module.{name}': weight for name, weight in named.items()}


def convert(peer, content, folder):
    torch.save(content, folder / 'peer.pth')
    options = as_arguments({f'model.clip.{key}': value for key, value in CLIP.items()})
    return main(['convert', peer, f'{folder}/peer.pth', '-o', f'{folder}/ours.pth', *options])


@pytest.mark.parametrize('peer', ['vifi_clip', 'froster', 'open_vclip', 'ost', 'maxi'])
def test_a_converted_checkpoint_gives_the_peers_embeddings(peer, theirs, tmp_path, monkeypatch):
    for name in ('yacs', 'yacs.config'):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    node = type('CfgNode', (dict,), {'__module__': 'yacs.config'})
    sys.modules['yacs.config'].CfgNode = node
    settings = node(DATA=node(NUM_FRAMES=6), cache=defaultdict(dict, env={'a': 1}))
    settings.frozen = True

    class Touch:
        def __reduce__(self):
            return shutil.copyfile, (__file__, str(tmp_path / 'executed'))

    entry, state = in_layout(peer, theirs)
    extras = dict(config=settings, max_accuracy=np.float64(70), other=Touch())
    assert convert(peer, {entry: state, **extras}, tmp_path) == 0
    assert not (tmp_path / 'executed').exists()

    config = load_config(f'{peer}/k400_zs', small_sizes(f'{peer}/k400_zs'))
    checkpoint = read_checkpoint(tmp_path / 'ours.pth')
    model = build_part(dict(checkpoint.description.for_config(config).parts, clip=CLIP))
    model.load_state_dict(checkpoint.weights)
    # Their test scripts load it with PATCHING_RATIO=0.5, and FUSE_WEIGHT_FOR_ORIGIN=0.2.
    share = dict(open_vclip=0.5, ost=0.2, maxi=0.2).get(peer, 0)
    image_tower, text_tower = CLIPSource(**CLIP).towers
    clip = text_tower.state_dict() | image_tower.state_dict(prefix='visual.')
    mixed = {n: share * clip[n] + (1 - share) * w for n, w in theirs.state_dict().items()}
    (theirs := deepcopy(theirs)).load_state_dict(mixed)
    assert checkpoint.description.beta == (1 - share if share else None)
    assert checkpoint.description.test_pipeline[0]['num_frames'] == 6
    frames = torch.randn(2, 3, 16, 16)
    torch.testing.assert_close(model.backbone.tower(frames), theirs.encode_image(frames))
    text = model.text_encoder(VOCABULARY)
    expected = theirs.encode_text(open_clip.tokenize(VOCABULARY.names), normalize=True)
    torch.testing.assert_close(text.embeddings, expected)
    torch.testing.assert_close(text.logit_scale, theirs.logit_scale.exp())
    assert (model.preprocessing['mean'][0] == 123.675) == (peer in ('vifi_clip', 'ost', 'maxi'))


def test_conversion_is_strict(theirs, tmp_path, capsys):
    entry, state = in_layout('froster', theirs)
    lacking = {name: weight for name, weight in state.items() if name != 'model.visual.proj'}
    for content, message in [
        ({'model': state}, "has no 'model_state'"),
        ({entry: state | {'head.weight': torch.ones(1)}}, 'holds head.weight'),
        ({entry: state | {'model.visual.VPT': torch.ones(1)}}, 'are unexpected'),
        ({entry: lacking}, 'are missing'),
        ({entry: state | {'model.visual.proj': torch.ones(1)}}, 'of another shape'),
    ]:
        assert convert('froster', content, tmp_path) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / 'ours.pth').exists()


@pytest.mark.parametrize('peer', ['vifi_clip', 'froster'])
def test_openais_weights_are_refused_without_quickgelu(peer, theirs, tmp_path, capsys):
    entry, state = in_layout(peer, theirs)
    torch.save({entry: state}, tmp_path / 'peer.pth')
    files = [f'{tmp_path}/peer.pth', '-o', f'{tmp_path}/ours.pth']
    options = ['--cfg-options', 'model.clip.architecture=ViT-B-32']
    assert main(['convert', peer, *files, *options]) == 1
    assert 'ViT-B-32-quickgelu' in capsys.readouterr().err


def test_another_model_does_not_pass_as_vifi_clip(theirs, tmp_path, capsys):
    entry, state = in_layout('vifi_clip', theirs)
    for other, message in [
        (in_layout('ost', theirs)[1], 'Convert it as ost'),
        (state | {'module.prompt_learner.ctx': torch.ones(4, 8)}, 'learnt prompts'),
        (state | {'module.image_encoder.VPT': torch.ones(4, 16)}, 'learnt prompts'),
        (state | {'module.image_encoder.extra': torch.ones(1)}, 'are unexpected'),
    ]:
        assert convert('vifi_clip', {entry: other}, tmp_path) == 1
        assert message in (error := capsys.readouterr().err) and 'size of CLIP' not in error


@pytest.mark.parametrize('name', ['B-16', 'B-32', 'L-14', 'L-14-336'])
def test_the_size_of_clip_is_read_from_the_weights(name):
    with torch.device('meta'):
        model = open_clip.CLIP(**open_clip.get_model_config(f'ViT-{name}'))
    options = _size_of(model.visual.state_dict(prefix='backbone.tower.'))
    config = load_config('x_clip/k400_zs', options)
    assert config.model.clip.architecture == f'ViT-{name}-quickgelu'
    assert config.test_pipeline[1].crop_size == model.visual.image_size[0]
