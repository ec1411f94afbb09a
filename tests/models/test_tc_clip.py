"""TC-CLIP against its equations, written as loops."""

import open_clip
import pytest
import torch
import torch.nn.functional as F

from mmovar.layers.token_merging import merge_tokens
from mmovar.models import FeatureRequest, VideoFeatures
from tests.runs import train_demo
from tests.tiny import FRAMES, SIZE, VOCABULARY, perturb, small_checkpoint, small_model


def merged_by_loops(tokens, count):
    groups = [[token] for token in tokens]
    while len(groups) > count:
        means = [torch.stack(group).mean(dim=0) for group in groups]
        joining = min(100, len(groups) // 2, len(groups) - count)
        nearest = {}
        for even in range(0, len(groups), 2):
            cosines = F.cosine_similarity(means[even], torch.stack(means[1::2]), dim=-1)
            nearest[even] = float(cosines.max()), 2 * int(cosines.argmax()) + 1
        order = sorted(nearest, key=lambda even: -nearest[even][0])
        for even in order[:joining]:
            groups[nearest[even][1]] = groups[nearest[even][1]] + groups[even]
        groups = [groups[even] for even in order[joining:]] + groups[1::2]
    return torch.stack([torch.stack(group).mean(dim=0) for group in groups])


@pytest.mark.parametrize(('seeds', 'count'), [(5, 9), (7, 1), (16, 5), (333, 96)])
def test_merging(seeds, count):
    tokens = torch.randn(2, seeds, 6, generator=torch.Generator().manual_seed(seeds))
    expected = torch.stack([merged_by_loops(each, count) for each in tokens])
    torch.testing.assert_close(merge_tokens(tokens, count), expected)


@torch.no_grad()
def test_the_backbone():
    backbone = perturb(small_model('tc_clip/demo'), 0.2).backbone
    tower, clips = backbone.tower, torch.randn(2, 3, FRAMES, SIZE, SIZE)
    video = backbone.extract(clips, FeatureRequest())
    for clip, frames in enumerate(backbone.embed(clips)):
        context = frames.new_zeros(0, frames.shape[-1])
        for index, block in enumerate(tower.transformer.resblocks):
            pytorchs, attended, seeds = torch.nn.MultiheadAttention(16, 2), [], []
            pytorchs.load_state_dict(block.attn.state_dict())
            for tokens in frames:
                own, seen = block.ln_1(tokens), block.ln_1(torch.cat([tokens, context]))
                bias = torch.zeros(2, len(own), len(seen))
                for head in range(2) if index else ():
                    bias[head, :, : len(own)], bias[head, :, len(own) :] = backbone.biases['1'][
                        head
                    ]
                mixed, attention = pytorchs(own, seen, seen, attn_mask=bias)
                attended.append(tokens + mixed)
                best = attention[0, 1 : len(own)].argsort(descending=True)[: int(0.3 * 16)]
                seeds.append(attended[-1][1:][best])
            frames, context = torch.stack(attended), merged_by_loops(torch.cat(seeds), 5)
            frames, context = (each + block.mlp(block.ln_2(each)) for each in (frames, context))
        for ours, expected in [(video.frames, frames[:, 0]), (video.context, context)]:
            expected = tower.ln_post(expected) @ tower.proj
            torch.testing.assert_close(ours[clip], expected, atol=1e-4, rtol=1e-4)


def plain_text(encoder, context):
    """Run the whole tower for one clip."""
    tower, layer = encoder.tower, encoder.rewriter
    tokens = open_clip.tokenize([f'x x x x {name}' for name in VOCABULARY.names])
    states = tower.token_embedding(tokens).clone()
    states[:, 1:5] = encoder.vectors
    states = states + tower.positional_embedding
    *early, last = tower.transformer.resblocks
    for block in early:
        states = block(states, attn_mask=tower.attn_mask)
    seen = encoder.context_norm(context).expand(len(tokens), -1, -1)
    vectors = states[:, 1:5] + layer.attn(layer.ln_1(states[:, 1:5]), seen, seen)
    vectors = vectors + layer.mlp(layer.ln_2(vectors))
    states = torch.cat([states[:, :1], vectors, states[:, 5:]], dim=1)
    states = last(states, attn_mask=tower.attn_mask)
    ends = states[torch.arange(len(tokens)), tokens.argmax(dim=1)]
    return F.normalize(tower.ln_final(ends) @ tower.text_projection, dim=-1)


def test_the_text_and_its_gradients_are_those_of_the_whole_tower():
    model = small_model('tc_clip/demo', model__clip__architecture__text_cfg__layers=3)
    encoder, context = perturb(model, 0.2).text_encoder, torch.randn(2, 5, 8, requires_grad=True)
    ours = encoder.condition(encoder(VOCABULARY), VideoFeatures(None, context=context)).embeddings
    expected = torch.stack([plain_text(encoder, each) for each in context.detach()])
    torch.testing.assert_close(ours, expected)
    weights = [each for each in encoder.parameters() if each.requires_grad and each.ndim]
    probe = torch.randn_like(ours)
    *gradients, into_context = torch.autograd.grad(
        ours, [*weights, context], probe, allow_unused=True
    )
    wanted = list(torch.autograd.grad(expected, weights, probe))
    torch.testing.assert_close(gradients, wanted, atol=1e-4, rtol=1e-3)
    assert into_context is None


def test_new_weights_copy_the_tower_that_start_from_brings(demo_data, tmp_path):
    start = small_checkpoint('vifi_clip/demo', tmp_path / 'start.pth')
    still = dict(optim_wrapper__optimizer__lr=0, optim_wrapper__paramwise_cfg__new_lr=0)
    runner = train_demo(demo_data, tmp_path / 'run', 'tc_clip', start_from=str(start), **still)
    encoder = runner.model.text_encoder
    last = perturb(small_model('vifi_clip/demo')).text_encoder.tower.transformer.resblocks[-1]
    torch.testing.assert_close(encoder.rewriter.state_dict(), last.state_dict())
    opening = open_clip.tokenize(['a photo of a'])[0, 1:5]
    assert torch.equal(encoder.vectors, encoder.tower.token_embedding(opening))
