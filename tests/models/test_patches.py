"""Each reading of the patches is its equation, written out as loops."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mmovar.errors import InputError
from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone, OpenVCLIPBackbone
from mmovar.models.necks import ResidualVolumeNeck
from tests.families import EVA, PE_CORE, SIGLIP
from tests.tiny import ARCHITECTURE, CLIP, SIZE, perturb

PATCHES = FeatureRequest(patches=True)
FRAME = torch.randn(1, 3, 1, SIZE, SIZE, generator=torch.Generator().manual_seed(0))
# Deeper than the four blocks that give shares.
DEEP_CLIP = ARCHITECTURE | dict(vision_cfg=ARCHITECTURE['vision_cfg'] | dict(layers=5))


def backbone_of(architecture, patches='shares', **options):
    torch.manual_seed(0)
    source = dict(architecture=architecture, weights='random')
    return perturb(CLIPBackbone(source, patches=patches, **options), 0.2)


def attention_terms(query, keys, values, heads, output):
    """What each token adds to one query's attention, without the output's bias."""
    terms, size = torch.zeros_like(values), len(query) // heads
    for head in range(heads):
        own = slice(head * size, (head + 1) * size)
        weights = torch.stack([query[own] @ key[own] / size**0.5 for key in keys]).softmax(0)
        for token, weight in enumerate(weights):
            terms[token] += weight * output.weight[:, own] @ values[token, own]
    return terms


def spread(terms, embedding):
    return len(terms) * (terms - terms.mean(dim=0)) + embedding


@torch.no_grad()
def test_clips_shares_are_what_the_last_four_blocks_write_to_the_class_token():
    backbone = backbone_of(DEEP_CLIP)
    video = backbone.extract(FRAME, FeatureRequest(patches=True, layers=(1, 2, 3, 4, 5)))
    tower, written = backbone.tower, 0
    for index in (1, 2, 3, 4):
        block = tower.transformer.resblocks[index]
        attention, tokens = block.attn, block.ln_1(video.layers[index][0, 0])
        mapped = F.linear(tokens, attention.in_proj_weight, attention.in_proj_bias)
        queries, keys, values = mapped.chunk(3, dim=-1)
        written += attention_terms(queries[0], keys, values, 2, attention.out_proj)[1:]
    deviation = (video.layers[5][0, 0, 0].var(correction=0) + tower.ln_post.eps).sqrt()
    terms = [tower.ln_post.weight * (w - w.mean()) / deviation @ tower.proj for w in written]
    expected = spread(torch.stack(terms), tower(FRAME[:, :, 0])[0])
    assert_close(video.patches.flatten(0, 3), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_siglips_shares_are_the_terms_of_its_pooling():
    backbone = backbone_of(SIGLIP)
    trunk = backbone.tower.trunk
    pool, tokens = trunk.attn_pool, trunk.forward_features(FRAME[:, :, 0])[0]
    keys, values = pool.kv(tokens).chunk(2, dim=-1)
    terms = attention_terms(pool.q(pool.latent)[0, 0], keys, values, pool.num_heads, pool.proj)
    expected = spread(terms, backbone.tower(FRAME[:, :, 0])[0])
    found = backbone.extract(FRAME, PATCHES).patches
    assert_close(found.flatten(0, 3), expected, atol=1e-4, rtol=1e-4)


@given(
    architecture=st.sampled_from([ARCHITECTURE, SIGLIP]),
    grid=st.sampled_from([None, 1, 2, 3]),
    seed=st.integers(0, 99),
)
def test_the_mean_of_the_residual_volume_is_the_global_cosine(architecture, grid, seed):
    backbone, generator = backbone_of(architecture, grid=grid), torch.Generator().manual_seed(seed)
    video = backbone.extract(torch.randn(2, 3, 3, SIZE, SIZE, generator=generator), PATCHES)
    width = video.frames.shape[-1]
    words = F.normalize(torch.randn(5, width, generator=generator), dim=-1)
    volume = ResidualVolumeNeck(width, 'shares', depth=0).similarity(video, words)
    cosines = F.cosine_similarity(video.frames.mean(dim=1)[:, None], words, dim=-1)
    assert volume.shape[-2:] == (grid or 4, grid or 4)
    assert_close(volume.mean(dim=(2, 3, 4)), cosines, atol=1e-5, rtol=0)


@pytest.mark.parametrize('architecture', [ARCHITECTURE, SIGLIP])
def test_a_grid_averages_shares_and_those_to_explain_with_ignore_it(architecture):
    whole = backbone_of(architecture).extract(FRAME, PATCHES).patches
    both = FeatureRequest(patches=True, shares=True)
    pooled = backbone_of(architecture, grid=2).extract(FRAME, both).patches
    for row, column in itertools.product((0, 1), repeat=2):
        quarter = whole[0, 0, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        assert_close(pooled[0, 0, row, column], quarter.mean(dim=(0, 1)))
    assert_close(backbone_of(architecture, 'tokens', grid=2).extract(FRAME, both).shares, whole)


@pytest.mark.parametrize('architecture', [ARCHITECTURE, SIGLIP])
@pytest.mark.parametrize('recompute', [False, True])
def test_the_gradient_of_a_share_is_its_slope(architecture, recompute):
    backbone = backbone_of(architecture, recompute=recompute).double()
    weight = max(backbone.parameters(), key=lambda each: each.ndim)  # The first layer's.
    way = torch.randn_like(weight)

    def contrast():
        shares = backbone.extract(FRAME.double(), PATCHES).patches[0, 0]
        return (shares[0, 1] - shares[2, 3]).square().sum()

    (gradient,) = torch.autograd.grad(contrast(), weight)
    with torch.no_grad():
        weight += 1e-4 * way
        above = contrast()
        weight -= 2e-4 * way
        assert_close((above - contrast()) / 2e-4, (gradient * way).sum(), rtol=0.02, atol=0)


@torch.no_grad()
@pytest.mark.parametrize('reading', ['cat_seg', 'unmixed'])
def test_a_patchs_value_is_added_to_the_class_tokens_input_or_to_its_own(reading):
    backbone = backbone_of(ARCHITECTURE, reading)
    video = backbone.extract(FRAME, FeatureRequest(patches=True, layers=(1,)))
    tower, (first, *patches) = backbone.tower, video.layers[1][0, 0]
    block = tower.transformer.resblocks[1]
    for patch, found in zip(patches, video.patches.flatten(0, 3), strict=True):
        # A lone token attends to itself.
        alone = block.ln_1(patch)[None, None]
        y = block.attention(alone)[0, 0] + (first if reading == 'cat_seg' else patch)
        assert_close(found, tower.ln_post(y + block.mlp(block.ln_2(y))) @ tower.proj)


@pytest.mark.parametrize(
    ('architecture', 'reading', 'message'),
    [
        (PE_CORE, 'shares', "PE-Core's and EVA's rotary ViT, which has no patches='shares'"),
        (EVA, 'cat_seg', "rotary ViT, which has no patches='cat_seg'"),
        (SIGLIP, 'cat_seg', "SigLIP's ViT, which has no patches='cat_seg'"),
        (ARCHITECTURE, 'dense', 'Use shares, tokens, cat_seg, unmixed'),
    ],
)
def test_a_reading_that_a_family_lacks_is_refused_by_name(architecture, reading, message):
    with pytest.raises(InputError, match=message):
        backbone_of(architecture, reading)


def test_a_backbone_that_changes_attention_has_no_shares():
    with pytest.raises(InputError, match='OpenVCLIPBackbone changes what the blocks attend to'):
        OpenVCLIPBackbone(CLIP, patches='shares')
