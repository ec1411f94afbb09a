import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmovar.encoding.runtimes import merging
from mmovar.encoding.runtimes.merging import Tokens
from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone
from mmovar.store import cache as store
from tests import families
from tests.predicting import predictor_of, stored_features
from tests.tiny import ARCHITECTURE, perturb, small_checkpoint

SIZE = 56  # With patches of 4, the grid is a B/16 model's.
FINE_CLIP = ARCHITECTURE | dict(vision_cfg=ARCHITECTURE['vision_cfg'] | dict(image_size=SIZE))


def fine(name):
    architecture = families.shrunk(name, trunk=dict(img_size=SIZE))
    architecture['vision_cfg']['image_size'] = SIZE
    return architecture


def backbone_of(architecture):
    torch.manual_seed(0)
    return perturb(CLIPBackbone(dict(architecture=architecture, weights='random')), 0.2).eval()


@given(st.integers(3, 20), st.integers(0, 1), st.integers(0, 12), st.integers(0, 10**6))
def test_a_merge_is_the_rule_as_loops(total, prefix, count, seed):
    torch.manual_seed(seed)
    states, looks = torch.randn(2, total, 6)
    weights, sizes = torch.rand(total, 1) + 0.1, torch.randint(1, 5, (total, 1)).float()

    def likeness(one, other):
        return float(F.cosine_similarity(looks[one], looks[other], dim=0))

    hosts = {
        mover: max(range(prefix, total, 2), key=lambda host: likeness(mover, host))
        for mover in range(prefix + 1, total, 2)
    }
    gone = sorted(hosts, key=lambda each: (1 - likeness(each, hosts[each])) * weights[each])[:count]
    merged = merging.merge(Tokens(states, sizes), looks, weights, prefix, count)
    kept = [place for place in range(total) if place not in gone]
    for place, state, size in zip(kept, *merged, strict=True):
        group = [place, *(each for each in gone if hosts[each] == place)]
        shares = weights[group, 0] / weights[group].sum()
        expected = F.normalize(shares @ states[group], dim=0) * (shares @ states[group].norm(dim=1))
        torch.testing.assert_close(state, expected, atol=1e-4, rtol=1e-4)
        assert size == sizes[group].sum()


@pytest.mark.parametrize('architecture', [FINE_CLIP, fine('ViT-B-16-SigLIP')])
@torch.no_grad()
def test_merging_equal_tokens_changes_nothing(architecture):
    backbone = backbone_of(architecture)
    for name, weight in backbone.named_parameters():
        if name.endswith(('positional_embedding', 'pos_embed')):
            weight.zero_()
    # Three kinds of patch in unequal numbers, which attention and pooling must go on counting.
    kinds = torch.tensor([0] * 10 + [1] * 3 + [2]).repeat_interleave(4)
    frame = torch.randn(3, 3)[:, kinds][None, :, None, :, None].expand(-1, -1, -1, -1, SIZE)
    exact = backbone.extract(frame, FeatureRequest()).frames
    torch.testing.assert_close(merging.embed_frame(backbone, frame, 0.4), exact, atol=1e-4, rtol=0)


def test_only_plain_fine_grids_without_patches_are_merged():
    plain, backbone = FeatureRequest(), backbone_of(FINE_CLIP)
    assert merging.can_merge(backbone, plain)
    assert not merging.can_merge(backbone, FeatureRequest(patches=True))
    assert not merging.can_merge(backbone, FeatureRequest(layers=(1,)))
    assert not merging.can_merge(backbone_of(ARCHITECTURE), plain)
    assert not merging.can_merge(backbone_of(fine('EVA02-B-16')), plain)


@pytest.mark.parametrize(('method', 'merges'), [('vifi_clip', True), ('open_vclip', False)])
@pytest.mark.filterwarnings('error:.*without int8')
def test_fast_features_are_merged_and_say_so(method, merges, clip, tmp_path, empty_store):
    options = {'image_size': SIZE, 'model.clip.architecture': FINE_CLIP}
    checkpoint = small_checkpoint(f'{method}/k400_zs', tmp_path / 'model.pth', **options)
    (exact,), (fast,) = (
        stored_features(predictor_of(checkpoint, on), [clip]) for on in (False, True)
    )
    assert torch.cosine_similarity(fast.frames, exact.frames, dim=-1).min() > 0.97
    titles = [shelf.title for shelf in store.usage()]
    assert ('model.pth, 4 frames, test view, int8, merged tokens: frames' in titles) == merges
    (model,) = empty_store.rglob('model')
    assert (b'TopK' in model.read_bytes()) == merges
