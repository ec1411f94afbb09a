"""Average checkpoints, and mix them with pre-trained CLIP."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import torch
import torch.nn.functional as F

from mmovar.checkpoints.files import Checkpoint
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
        other.description.check_same_model(last.description)
        other_patches = other.description.other_patches_in(last.description)
        if mismatch := other_patches or describe_mismatch(last.weights, other.weights):
            raise WeightsError(f"Checkpoints of different models can't be averaged: {mismatch}.")
        if other.description.beta != last.description.beta:
            raise WeightsError(
                'These checkpoints are mixed with CLIP in different shares. Give --beta.'
            )
    state = dict(last.weights)
    for name, weight in state.items():
        if weight.is_floating_point() and len(checkpoints) > 1:
            others = (checkpoint.weights[name] for checkpoint in checkpoints[:-1])
            state[name] = (sum(others, start=weight.double()) / len(checkpoints)).to(weight.dtype)
    return replace(last, weights=state, unmixed=None)


def ensemble(
    checkpoint: Checkpoint,
    beta: float,
    clip_weights: str | None = None,
    is_descendant: bool = False,
) -> Checkpoint:
    """Set both encoders to ``(1 − β)·CLIP + β·fine-tuned``. New modules keep their weights.

    ``clip_weights`` says where that CLIP is now, if not where the checkpoint says. With
    ``is_descendant``, the checkpoint is known to have been fine-tuned from it.
    """
    if not 0 <= beta <= 1:
        raise InputError(f'beta is {beta}, but as the fine-tuned share it runs from 0 to 1.')
    description, state = checkpoint.description, checkpoint.weights
    if not (encoder := description.encoder):
        raise WeightsError(_NOT_CLIP)
    source = CLIPSource(**asdict(encoder.at(clip_weights) if clip_weights else encoder))
    clip = tower_weights(*source.towers)
    if describe_mismatch(clip, {name: state[name] for name in filter(is_pretrained, state)}):
        raise WeightsError(_NOT_CLIP)
    if not is_descendant:
        check_descent(checkpoint, source)
    mixed = {name: torch.lerp(weight, state[name].cpu(), beta) for name, weight in clip.items()}
    return Checkpoint(state | mixed, replace(description, beta=beta), checkpoint.meta)


def check_descent(checkpoint: Checkpoint, source: CLIPSource) -> None:
    """Refuse a CLIP that the checkpoint wasn't fine-tuned from."""
    # Fine-tuning leaves the token table all but still, and another CLIP's is unrelated to it.
    tables = source.towers[1].token_embedding.weight, checkpoint.weights[TOKEN_TABLE].cpu()
    if F.cosine_similarity(*tables).mean() < 0.9:
        original = checkpoint.description.encoder_at({}).weights
        raise WeightsError(
            f'The checkpoint was fine-tuned from {original!r}, and {source.weights!r} is another '
            'CLIP. Name the one that it came from.'
        )
