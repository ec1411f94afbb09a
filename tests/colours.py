"""A model whose answers are known, and videos for it."""

import numpy as np
import torch

from mmovar import Predictor
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.video import write_video


def colour_model(simva, monkeypatch, **settings):
    """A model for which a frame shows the label of its colour channel."""
    predictor = Predictor(simva, device='cpu', **settings)
    channels = dict(zip(('red', 'green', 'blue'), torch.eye(3), strict=True))

    def embed(labels, descriptions=None, prompt=None, background=()):
        embeddings = [*(channels[each] for each in (*labels, *background)), torch.ones(3) / 3]
        return TextFeatures(torch.stack(embeddings), 20, names=(*labels, *background, 'neutral'))

    def encode(inputs, request):
        scaling = predictor.recognizer.data_preprocessor
        pixels = inputs.flatten(0, 1) * scaling.std + scaling.mean
        return VideoFeatures(pixels.mean(dim=(3, 4)).transpose(1, 2) / 255)

    monkeypatch.setattr(predictor, 'embed', embed)
    monkeypatch.setattr(predictor.recognizer, 'encode', encode)
    monkeypatch.setattr(
        predictor.recognizer,
        'score',
        lambda video, text: 20 * video.frames.mean(1) @ text.embeddings.T,
    )
    return predictor


def colours(path, *stretches):
    """Write stretches of (colour, frames) at 8 frames a second."""
    write_video(
        path, (np.full((16, 16, 3), c, np.uint8) for c, n in stretches for _ in range(n)), 8
    )
    return path


RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (99, 99, 99)


def spans_of(timeline):
    return [(event.label, event.start, event.end) for event in timeline.segments]
