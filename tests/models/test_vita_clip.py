"""Vita-CLIP against its equations, written as loops."""

import open_clip
import pytest
import torch
import torch.nn.functional as F

from mmovar import Predictor
from mmovar.catalog import Vocabulary
from mmovar.errors import InputError
from tests.tiny import VOCABULARY, losses_of, perturb, random_batch, small_checkpoint, small_model


def frames_by_loops(backbone, clip):
    tower, frames = backbone.tower, []
    for time, frame in enumerate(clip.unbind(dim=1)):
        patches = F.conv2d(frame, tower.conv1.weight, backbone.patch_bias, stride=4).flatten(1).T
        tokens = torch.cat([tower.class_embedding[None], patches]) + tower.positional_embedding
        frames.append(tower.ln_pre(tokens + backbone.times[time]))
    for index, block in enumerate(tower.transformer.resblocks):
        shared, new = backbone.global_prompts[index], backbone.prompts[index]
        projected = torch.stack([new.fc(tokens[0]) for tokens in frames])
        summaries = projected + new.attn(*[new.ln(projected)] * 3)[0]
        for time, tokens in enumerate(frames):
            longer = torch.cat([shared, new.local + projected, summaries[time, None], tokens])
            frames[time] = block(longer[None])[0, -len(tokens) :]
    return torch.stack([tower.ln_post(tokens[0]) @ tower.proj for tokens in frames])


def text_by_loops(tower, prompt, vectors):
    (tokens,) = open_clip.tokenize(f'{"x " * len(vectors)}{prompt}.')
    inputs = tower.token_embedding(tokens)
    inputs[1 : 1 + len(vectors)] = vectors
    states = tower.transformer((inputs + tower.positional_embedding)[None], tower.attn_mask)
    return F.normalize(tower.ln_final(states[0, tokens.argmax()]) @ tower.text_projection, dim=0)


@torch.no_grad()
def test_logits():
    model = perturb(small_model('vita_clip/k400_zs')).eval()
    model.backbone.patch_bias.normal_()
    tower, (table,) = model.text_encoder.tower, model.text_encoder.vectors.values()
    classes = [text_by_loops(tower, *own) for own in zip(VOCABULARY.names, table, strict=True)]
    data = model.data_preprocessor(random_batch())
    clips = [frames_by_loops(model.backbone, clip).mean(dim=0) for (clip,) in data['inputs']]
    cosines = F.normalize(torch.stack(clips), dim=-1) @ torch.stack(classes).T
    torch.testing.assert_close(model(**data), tower.logit_scale.exp() * cosines)


@torch.no_grad()
def test_a_class_has_its_vectors_in_any_order_but_only_among_all_the_trained(tmp_path, empty_store):
    file = small_checkpoint('vita_clip/k400_zs', tmp_path / 'model.pth')
    predictor = Predictor(file, fast=True)  # It keeps labels' embeddings.
    encoder, names = predictor.recognizer.text_encoder, ['a new one', *VOCABULARY.names[::-1]]
    plain = encoder.tower.encode_text(open_clip.tokenize(names), normalize=True)
    learned = encoder(VOCABULARY).embeddings.flip(0)
    assert not torch.allclose(learned, plain[1:], atol=0.01)
    torch.testing.assert_close(predictor.embed(names[:-1]).embeddings, plain[:-1])
    torch.testing.assert_close(predictor.embed(names).embeddings, torch.cat([plain[:1], learned]))


def test_what_trains_and_what_it_refuses_to_train_on():
    model = small_model('vita_clip/k400_zs').train()
    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    expected = {name for name, _ in model.named_parameters() if 'tower' in name or '.fc.' in name}
    assert frozen == expected - {'text_encoder.tower.logit_scale'}
    with pytest.raises(InputError, match="training_classes aren't the data's"):
        losses_of(model, random_batch(vocabulary=Vocabulary(('jump', 'fly'))))
