"""A5 against its equations, written as loops."""

import open_clip
import torch
import torch.nn.functional as F

from tests.tiny import VOCABULARY, perturb, random_batch, small_model


@torch.no_grad()
def test_logits():
    model = perturb(small_model('a5/hmdb51_b2n')).eval()
    tower, table, classes = model.text_encoder.tower, model.text_encoder.table, []
    for tokens in open_clip.tokenize(VOCABULARY.names):
        start, *name, end = tower.token_embedding(tokens[: tokens.argmax() + 1])
        after = 17 + len(name)
        inputs = torch.stack([start, *table[1:17], *name, *table[after : after + 16], end])
        inputs = F.pad(inputs, (0, 0, 0, 77 - len(inputs))) + tower.positional_embedding
        states = tower.transformer(inputs[None], attn_mask=tower.attn_mask)
        classes.append(tower.ln_final(states[0, after + 16]) @ tower.text_projection)
    data, fusion = model.data_preprocessor(random_batch()), model.head.fusion
    clips = fusion.blocks[0](model(data['inputs']) + fusion.positions).mean(dim=1)
    expected = F.cosine_similarity(clips[:, None], torch.stack(classes), dim=-1) / 0.07
    torch.testing.assert_close(model(**data), expected)
