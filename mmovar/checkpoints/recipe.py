"""A config's ``test_weights``: which epochs are averaged, and how far they are mixed with CLIP.

A file's ``state_dict`` is the model, for every program that opens it. So a run's checkpoints are
mixed as they are saved, and keep the trained weights aside, as MMEngine's do under EMA.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from mmovar.checkpoints.averaging import average, ensemble
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import UNMIXED, Checkpoint
from mmovar.errors import InputError


def combined(
    checkpoints: Sequence[Checkpoint], beta: float | None = None, clip_weights: str | None = None
) -> Checkpoint:
    """Return the average of checkpoints, with the fine-tuned share ``beta`` or else their own."""
    if beta is None or all(each.description.beta == beta for each in checkpoints):
        return average(checkpoints)
    trained = average([_unmixed(each) for each in checkpoints])
    return trained if beta == 1 else ensemble(trained, beta, clip_weights)


def check_mixable(checkpoint: Checkpoint, recipe: Mapping[str, Any]) -> None:
    """Refuse, before a run begins, what could not be mixed at its first save."""
    if (beta := recipe.get('beta')) not in (None, 1):
        ensemble(checkpoint, beta)


def mix_for_saving(content: dict[str, Any], recipe: Mapping[str, Any]) -> None:
    """Make what a runner is about to save the model that its ``test_weights`` asks for."""
    content['meta']['average_from'] = recipe.get('average_from')
    if (beta := recipe.get('beta')) in (None, 1):
        return
    trained = content['state_dict']
    checkpoint = Checkpoint(trained, ModelDescription.from_dict(content['mmovar']))
    mixed = ensemble(checkpoint, beta, is_descendant=True)
    content[UNMIXED] = {n: w for n, w in trained.items() if not torch.equal(w, mixed.weights[n])}
    trained.update(mixed.weights)
    content['mmovar'] = mixed.description.to_dict()


def unmix_for_resuming(content: dict[str, Any]) -> None:
    """Put back the weights that the optimizer's state belongs to."""
    content['state_dict'].update(content.pop(UNMIXED, {}))


def _unmixed(checkpoint: Checkpoint) -> Checkpoint:
    description = checkpoint.description
    if description.beta is None:
        return checkpoint
    if checkpoint.unmixed is None:
        raise InputError(
            f'The checkpoint is already mixed with CLIP at beta={description.beta}. Give '
            f'--beta {description.beta}, or the file that it was made from.'
        )
    weights = checkpoint.weights | checkpoint.unmixed
    return Checkpoint(weights, replace(description, beta=None), checkpoint.meta)
