"""Average checkpoints, and mix them with pre-trained CLIP."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from mmovar.checkpoints.files import Checkpoint, check_same_model
from mmovar.errors import InputError, WeightsError
from mmovar.models.clip_source import CLIPSource
from mmovar.models.state_dicts import (
    TOKEN_TABLE,
    describe_mismatch,
    is_pretrained,
    tower_weights,
)

_NOT_CLIP = "Only a model whose encoders are both CLIP's can be mixed with CLIP."


def average(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """Return the mean of the weights, without the state that only resuming needs."""
    last = checkpoints[-1]
    for other in checkpoints[:-1]:
        check_same_model(other['mmovar']['model'], last['mmovar']['model'])
        if mismatch := describe_mismatch(last['state_dict'], other['state_dict']):
            raise WeightsError(f"Checkpoints of different models can't be averaged: {mismatch}.")
        if other['mmovar']['beta'] != last['mmovar']['beta']:
            raise WeightsError('These checkpoints are mixed with CLIP in different shares.')
    state = dict(last['state_dict'])
    for name, weight in state.items():
        if weight.is_floating_point() and len(checkpoints) > 1:
            others = (checkpoint['state_dict'][name] for checkpoint in checkpoints[:-1])
            state[name] = (sum(others, start=weight.double()) / len(checkpoints)).to(weight.dtype)
    return dict(state_dict=state, meta=last.get('meta', {}), mmovar=last['mmovar'])


def ensemble(checkpoint: Checkpoint, beta: float, clip_weights: str | None = None) -> Checkpoint:
    """Set both encoders to ``(1 − β)·CLIP + β·fine-tuned``. New modules keep their weights.

    ``clip_weights`` says where that CLIP is now, if not where the checkpoint says.
    """
    if not 0 <= beta <= 1:
        raise InputError(f'beta is {beta}, but as the fine-tuned share it runs from 0 to 1.')
    description, state = checkpoint['mmovar'], checkpoint['state_dict']
    if not (stored := description['model'].get('clip')):
        raise WeightsError(_NOT_CLIP)
    source = CLIPSource(stored['architecture'], clip_weights or stored['weights'])
    clip = tower_weights(*source.towers)
    if describe_mismatch(clip, {name: state[name] for name in filter(is_pretrained, state)}):
        raise WeightsError(_NOT_CLIP)
    check_descent(checkpoint, source)
    mixed = {name: torch.lerp(weight, state[name], beta) for name, weight in clip.items()}
    earlier = description['beta']
    share = beta if earlier is None else beta * earlier
    return {**checkpoint, 'state_dict': state | mixed, 'mmovar': description | {'beta': share}}


def check_descent(checkpoint: Checkpoint, source: CLIPSource) -> None:
    """Refuse a CLIP that the checkpoint wasn't fine-tuned from."""
    # Fine-tuning leaves the token table all but still, and another CLIP's is unrelated to it.
    tables = source.towers[1].token_embedding.weight, checkpoint['state_dict'][TOKEN_TABLE]
    if F.cosine_similarity(*tables).mean() < 0.9:
        original = checkpoint['mmovar']['model']['clip']['weights']
        raise WeightsError(
            f'The checkpoint was fine-tuned from {original!r}, and {source.weights!r} is another '
            'CLIP. Name the one that it came from.'
        )
