"""The released X-CLIP gives transformers' logits on a real clip."""

import open_clip
import torch
import transformers

from mmovar import Predictor
from mmovar.models.encoders.names import XCLIP

LABELS = ['golf', 'pour', 'brush hair', 'shoot a bow']


@torch.no_grad()
def test_logits_agree(real_data):
    predictor = Predictor('xclip', device='cpu')
    views = predictor.preprocessor.read(min((real_data / 'real/jhmdb/test/golf').iterdir()))
    ours = predictor.recognizer.score(predictor.encode([views]), predictor.embed(LABELS))

    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    pixels = (views.transpose(1, 2) / 255 - mean) / std
    theirs = transformers.XCLIPModel.from_pretrained(XCLIP)(open_clip.tokenize(LABELS), pixels)
    torch.testing.assert_close(ours, theirs.logits_per_video, atol=1e-3, rtol=0)
    assert LABELS[ours.argmax()] == 'golf'
