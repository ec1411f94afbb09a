"""Rounding keeps the embeddings of real ViTs, whose tokens differ widely in size."""

import pytest
import torch

from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.models.encoders.places import DownloadError


@pytest.mark.filterwarnings('error:.*without int8')
@pytest.mark.parametrize('name', ['siglip', 'xclip-towers'])
def test_int8_keeps_the_embeddings_of_real_frames(name, real_data):
    try:
        model = load_model(name, frames=1)
    except DownloadError as error:
        pytest.skip(str(error))
    folders = sorted((real_data / 'real/jhmdb/test').iterdir())[:5]
    pixels = [model.clips.read(min(folder.iterdir())) for folder in folders]
    exact = Scorer(model, 'cpu').encode(pixels).frames
    rounded = Scorer(model, 'cpu', fast=True).encode(pixels).frames
    assert 0.98 < torch.cosine_similarity(exact, rounded, dim=-1).mean() < 0.99999
