"""Each family's towers compute what the library that publishes them computes."""

import open_clip
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError
from mmovar.models import FeatureRequest
from mmovar.models.backbones import AIMBackbone, CLIPBackbone, OpenVCLIPBackbone, STAdapterBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.models.text_encoders import CLIPTextEncoder
from tests.families import CONTEXT, EVA, PE_CORE, SIGLIP, SIGLIP2, letter_ids, write_open_clip
from tests.tiny import CLIP, SIZE, VOCABULARY, perturb

EVERYTHING = FeatureRequest(patches=True, layers=(1, 2))
CLIPS = torch.randn(2, 3, 3, SIZE, SIZE, generator=torch.Generator().manual_seed(0))
FRAMES = CLIPS.transpose(1, 2).flatten(0, 1)
OPEN_CLIPS = dict(siglip=SIGLIP, siglip2=SIGLIP2, pe_core=PE_CORE, eva=EVA)


def siglip_tokens(texts):
    return torch.tensor([letter_ids(text, pad_id=1) for text in texts])


def test_siglip_agrees_with_transformers(saved_siglip, siglip):
    model, source = saved_siglip[1], CLIPSource(**siglip)
    video, text = (
        CLIPBackbone(source).extract(CLIPS, EVERYTHING),
        CLIPTextEncoder(source)(VOCABULARY),
    )
    theirs = model(input_ids=siglip_tokens(VOCABULARY.names), pixel_values=FRAMES)
    vision = model.vision_model(FRAMES, output_hidden_states=True)
    assert_close(video.frames.flatten(0, 1), vision.pooler_output)
    assert_close(video.layers[1].flatten(0, 1), vision.hidden_states[1])
    assert_close(text.embeddings, theirs.text_embeds)
    cosines = F.normalize(video.frames.flatten(0, 1), dim=-1) @ text.embeddings.T
    assert_close(text.logit_scale * cosines + text.logit_bias, theirs.logits_per_image)
    each_alone = model.vision_model.head(vision.last_hidden_state.reshape(-1, 1, 16))
    assert_close(video.patches, each_alone.view(2, 3, 4, 4, 16))


def test_a_grid_averages_siglips_tokens_before_its_head(saved_siglip, siglip):
    vision = saved_siglip[1].vision_model
    quarters = vision(FRAMES).last_hidden_state.view(6, 2, 2, 2, 2, 16).mean(dim=(2, 4))
    video = CLIPBackbone(siglip, grid=2).extract(CLIPS, EVERYTHING)
    assert_close(video.patches, vision.head(quarters.view(-1, 1, 16)).view(2, 3, 2, 2, 16))
    assert_close(video.frames, CLIPBackbone(siglip).extract(CLIPS, EVERYTHING).frames)


@pytest.mark.parametrize('grid', [0, 5, 1.5, '2'])
def test_a_grid_that_the_patches_cannot_fill_is_refused(grid):
    with pytest.raises(InputError, match='has 4 patches to a side'):
        CLIPBackbone(CLIP, grid=grid)


@given(st.lists(st.text('abcXYZ', min_size=1, max_size=CONTEXT - 1), min_size=1, max_size=4))
def test_siglip_reads_every_prompt_in_lower_case_and_padded(saved_siglip, siglip, texts):
    names = tuple(map(str, range(len(texts))))
    vocabulary = Vocabulary(names, tuple((text,) for text in texts))
    theirs = saved_siglip[1].text_model(siglip_tokens(map(str.lower, texts))).pooler_output
    assert_close(CLIPTextEncoder(siglip)(vocabulary).embeddings, F.normalize(theirs, dim=-1))


def test_a_long_prompt_keeps_its_end_token(saved_siglip, siglip):
    with pytest.warns(UserWarning, match=f"text encoder's {CONTEXT} tokens"):
        text = CLIPTextEncoder(siglip)(Vocabulary(('ab' * CONTEXT,)))
    theirs = saved_siglip[1].text_model(siglip_tokens(['ab' * CONTEXT])).pooler_output
    assert_close(text.embeddings, F.normalize(theirs, dim=-1))


@pytest.mark.parametrize('family', OPEN_CLIPS)
def test_open_clips_families_agree_with_open_clip(family, tmp_path):
    model = write_open_clip(tmp_path, OPEN_CLIPS[family])
    source = CLIPSource(weights=str(tmp_path))
    video = CLIPBackbone(source).extract(CLIPS, EVERYTHING)
    assert_close(video.frames.flatten(0, 1), model.encode_image(FRAMES))

    trunk = model.visual.trunk
    patches = trunk.forward_features(FRAMES)[:, trunk.num_prefix_tokens :].reshape(-1, 1, 16)
    each_alone = model.visual.head(trunk.forward_head(patches))
    assert_close(video.patches, each_alone.view(2, 3, 4, 4, -1))

    text = CLIPTextEncoder(source)(Vocabulary(('Wave, then_sit!', 'run')))
    if 'siglip' in family:
        tokens = torch.tensor([letter_ids(each, pad_id=0) for each in ('wave then sit', 'run')])
    else:
        tokens = open_clip.tokenize(['Wave, then_sit!', 'run'], CONTEXT)
    assert_close(text.embeddings, model.encode_text(tokens, normalize=True))
    assert_close((text.logit_scale, text.logit_bias), (model.logit_scale.exp(), model.logit_bias))
    assert (source.mean, source.squash) == ([0.5] * 3, True)


@pytest.mark.parametrize('family', OPEN_CLIPS)
def test_unmixed_patches_are_the_last_block_with_each_token_alone(family):
    source = dict(architecture=OPEN_CLIPS[family], weights='random')
    backbone = perturb(CLIPBackbone(source, patches='unmixed'), 0.2)
    video, trunk = backbone.extract(CLIPS, EVERYTHING), backbone.tower.trunk
    tokens = video.layers[1][:, :, trunk.num_prefix_tokens :].reshape(-1, 1, 16)
    expected = backbone.tower.head(trunk.forward_head(trunk.norm(trunk.blocks[1](tokens))))
    assert_close(video.patches.flatten(0, 3), expected)


@pytest.mark.parametrize(
    ('kind', 'options'),
    [
        (STAdapterBackbone, dict(hidden=4)),
        (STAdapterBackbone, dict(hidden=4, before_attention=True)),
        (AIMBackbone, dict(num_frames=3)),
    ],
)
def test_adapters_start_as_frozen_siglip_and_learn_order(kind, options, siglip):
    backbone = kind(siglip, **options)
    frozen = CLIPBackbone(siglip).extract(CLIPS, EVERYTHING)
    assert_close(vars(backbone.extract(CLIPS, EVERYTHING)), vars(frozen))
    perturb(backbone, 0.3)
    assert not torch.allclose(backbone(CLIPS.flip(2)).flip(2), backbone(CLIPS), atol=1e-4)


def test_st_adapter_treats_siglips_first_token_as_the_patch_that_it_is(siglip):
    backbone, tokens = perturb(STAdapterBackbone(siglip, hidden=4), 0.3), torch.randn(1, 3, 16, 16)
    for index in range(2):
        assert_close(backbone.block(tokens.flip(2), index).flip(2), backbone.block(tokens, index))
        assert not torch.allclose(backbone.mlp_adapters[index](tokens), tokens)


def test_open_vclip_on_a_still_clip_is_siglip(siglip):
    still = CLIPS[:, :, :1].expand(-1, -1, 3, -1, -1)
    across = OpenVCLIPBackbone(siglip, mask_ends=True)
    assert_close(across(still), CLIPBackbone(siglip)(still))
    assert not torch.allclose(across(CLIPS), CLIPBackbone(siglip)(CLIPS), atol=1e-3)


@pytest.mark.parametrize('kind', [AIMBackbone, OpenVCLIPBackbone, STAdapterBackbone])
def test_methods_inside_the_blocks_refuse_other_attention_by_name(kind):
    with_normed_keys = CLIP['architecture'] | dict(
        vision_cfg=CLIP['architecture']['vision_cfg'] | dict(qk_norm=True)
    )
    for architecture in (PE_CORE, EVA, with_normed_keys):
        with pytest.raises(InputError, match=f'{kind.__name__} works inside.*PE-Core.*SimVA'):
            kind(dict(architecture=architecture, weights='random'))


def test_a_backbone_says_whether_it_sees_frames_alone():
    class Reversing(CLIPBackbone):
        def block(self, tokens, index):
            return super().block(tokens + tokens.flip(1), index)

    class Renamed(CLIPBackbone):
        pass

    backbones = [
        *(kind(CLIP) for kind in (CLIPBackbone, Renamed, Reversing, OpenVCLIPBackbone)),
        AIMBackbone(CLIP, num_frames=3),
        STAdapterBackbone(CLIP, hidden=4),
    ]
    changed = torch.cat([CLIPS[:, :, :1], -CLIPS[:, :, 1:]], dim=2)
    for backbone in map(perturb, backbones):
        is_unmoved = torch.allclose(backbone(changed)[:, :, 0], backbone(CLIPS)[:, :, 0], atol=1e-6)
        assert backbone.sees_frames_alone == is_unmoved
