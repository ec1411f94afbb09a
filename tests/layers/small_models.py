"""Small aggregators and their inputs."""

import torch

from mmovar.layers import VolumeAggregator
from tests.ops import agreement
from tests.ops.agreement import draw

SMALL = dict(embed_dim=6, channels=16, window=2, heads=2)
VARIANTS = [
    dict(),
    dict(depth=0),
    dict(spatial=False),
    dict(motion=False),
    dict(temporal=None),
    dict(temporal='transformer'),
    dict(temporal='videomamba', spatial=False),
]


def build(kind=VolumeAggregator, **options):
    """A small model, moved away from its initial values so that every weight matters."""
    torch.manual_seed(0)
    model = kind(**{**SMALL, **options})
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model


def inputs(clips=2, classes=3, frames=3, grid=(4, 4)):
    return draw((clips, classes, frames, *grid), (clips, frames, *grid, SMALL['embed_dim']))


def results(model, *tensors, run=None):
    run = model if run is None else run
    return agreement.results(run, *tensors, weights=model.named_parameters())
