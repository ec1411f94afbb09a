"""Rounding and merging keep the embeddings of real ViTs, whose tokens differ widely in size."""

import pytest
import torch

from mmovar import Predictor
from mmovar.encoding.runtimes import merging

pytestmark = pytest.mark.filterwarnings('error:.*without int8')


def model_and_clips(name, frames, real_data):
    model = Predictor(name, frames=frames, device='cpu')
    folders = sorted((real_data / 'real/jhmdb/test').iterdir())[:5]
    return model, [model.preprocessor.read(min(folder.iterdir())) for folder in folders]


def cosine(first, second):
    return torch.cosine_similarity(first, second, dim=-1).mean()


@pytest.mark.parametrize('name', ['siglip', 'xclip-towers'])
def test_int8_keeps_the_embeddings_of_real_frames(name, real_data, monkeypatch):
    monkeypatch.setattr(merging, 'can_merge', lambda *_: False)
    monkeypatch.setattr(merging, 'RECIPE', 'no merging')
    model, pixels = model_and_clips(name, 1, real_data)
    exact = model.encode(pixels).frames
    rounded = Predictor(name, device='cpu', fast=True).encode(pixels).frames
    assert 0.98 < cosine(exact, rounded) < 0.99999


def test_merging_moves_an_embedding_less_than_another_frame_does(real_data):
    model, pixels = model_and_clips('siglip', 2, real_data)
    first, second = model.encode(pixels).frames.unbind(dim=1)
    merged = (
        Predictor('siglip', device='cpu', fast=True)
        .encode([each[:, :, :1] for each in pixels])
        .frames
    )
    assert cosine(first, second) < cosine(first, merged[:, 0]) < 0.99
