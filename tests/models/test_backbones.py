import itertools

import pytest
import torch
import torch.nn.functional as F

from mmovar.errors import InputError
from mmovar.layers.neighbour_attention import neighbour_attention
from mmovar.models import FeatureRequest
from mmovar.models.backbones import AIMBackbone, CLIPBackbone, OpenVCLIPBackbone, STAdapterBackbone
from tests.tiny import CLIP, SIZE, perturb

EVERYTHING = FeatureRequest(patches=True, layers=(1, 2))


def clips(frames=3):
    return torch.randn(2, 3, frames, SIZE, SIZE, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize('frames', [1, 2, 4])
@pytest.mark.parametrize('mask_ends', [False, True])
def test_neighbour_attention_is_equation_2(frames, mask_ends):
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, frames, 2, 3, 4)
    mixed = neighbour_attention(queries, keys, values, mask_ends)
    for b, t, head, s in itertools.product(range(2), range(frames), range(2), range(3)):
        pairs = []
        for neighbour, token in itertools.product((t - 1, t, t + 1), range(3)):
            if 0 <= neighbour < frames:
                pairs.append((keys[b, neighbour, head, token], values[b, neighbour, head, token]))
            elif not mask_ends:
                pairs.append((torch.zeros(4), torch.zeros(4)))
        weights = [torch.exp(queries[b, t, head, s] @ key / 4**0.5) for key, _ in pairs]
        expected = sum(w * value for w, (_, value) in zip(weights, pairs, strict=True))
        torch.testing.assert_close(mixed[b, t, head, s], expected / sum(weights))


def test_open_vclip_on_a_still_clip_is_clip_where_no_zeros_take_part():
    still = clips(1).expand(-1, -1, 5, -1, -1)
    expected = CLIPBackbone(CLIP)(still)
    torch.testing.assert_close(OpenVCLIPBackbone(CLIP, mask_ends=True)(still), expected)
    padded = OpenVCLIPBackbone(CLIP)(still)
    torch.testing.assert_close(padded[:, :, 2], expected[:, :, 2])
    assert not torch.allclose(padded[:, :, 0], expected[:, :, 0], atol=1e-3)


@pytest.mark.parametrize(
    'build',
    [
        lambda: STAdapterBackbone(CLIP, hidden=4),
        lambda: STAdapterBackbone(CLIP, hidden=4, before_attention=True),
        lambda: AIMBackbone(CLIP, num_frames=3),
    ],
)
def test_adapters_start_as_frozen_clip_and_learn_order(build):
    backbone = build()
    ours, frozen = (each.extract(clips(), EVERYTHING) for each in (backbone, CLIPBackbone(CLIP)))
    torch.testing.assert_close(vars(ours), vars(frozen))
    assert not any(weight.requires_grad for weight in backbone.tower.parameters())
    perturb(backbone, 0.3)
    assert not torch.allclose(backbone(clips().flip(2)).flip(2), backbone(clips()), atol=1e-4)


def test_st_adapters_block_is_its_equation():
    backbone = perturb(STAdapterBackbone(CLIP, hidden=4), 0.3)
    block, branch = backbone.tower.transformer.resblocks[0], backbone.mlp_adapters[0].branch
    tokens = torch.randn(1, 3, 17, 16)
    x = tokens[0] + block.attn(block.ln_1(tokens[0]))
    volume = branch.down(x[:, 1:]).reshape(1, 3, 4, 4, 4).permute(0, 4, 1, 2, 3)
    volume = F.conv3d(
        volume, branch.conv.weight[..., None], branch.conv.bias, 1, (1, 0, 0), groups=4
    )
    x = x + F.pad(branch.up(volume[0].flatten(2).permute(1, 2, 0)), (0, 0, 1, 0))
    torch.testing.assert_close(backbone.block(tokens, 0)[0], x + block.mlp(block.ln_2(x)))


def test_aims_block_is_its_equation():
    backbone = perturb(AIMBackbone(CLIP, num_frames=3), 0.3)
    block, tokens = backbone.tower.transformer.resblocks[0], torch.randn(1, 3, 17, 16)
    x = tokens[0].clone()
    for token in range(17):
        over_time = block.attn(block.ln_1(tokens[:, :, token]))[0]
        x[:, token] += backbone.temporal_adapters[0](over_time)
    y = block.attn(block.ln_1(x))
    x = x + y + backbone.spatial_adapters[0](y)
    x = x + block.mlp(block.ln_2(x)) + 0.5 * backbone.mlp_adapters[0](block.ln_2(x))
    torch.testing.assert_close(backbone.block(tokens, 0)[0], x)


def test_aim_refuses_another_number_of_frames():
    with pytest.raises(InputError, match='3 frames, but this AIMBackbone takes 8'):
        AIMBackbone(CLIP)(clips())
