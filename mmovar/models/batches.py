"""Read what a batch's data samples carry."""

from collections.abc import Sequence

import torch
from mmaction.structures import ActionDataSample
from torch import Tensor

from mmovar.errors import InputError
from mmovar.models.features import Batch
from mmovar.structures import Vocabulary


def vocabulary_of(sample: ActionDataSample) -> Vocabulary:
    if 'vocabulary' not in sample:
        raise InputError(
            'A sample carries no vocabulary. Use mmovar.OpenVocabDataset, or end the pipeline '
            "with dict(type='mmovar.AttachVocabulary', classes=[...])."
        )
    return sample.vocabulary


def seed_of(sample: ActionDataSample, name: str) -> int:
    """Return a seed from the sampler, or with a stock sampler, from PyTorch's global state."""
    return sample.get(name) if name in sample else int(torch.randint(2**31, ()))


def target_of(sample: ActionDataSample) -> Tensor:
    """Return probabilities ``[K]`` from one label, several labels, or a blend."""
    label = sample.gt_label
    if label.is_floating_point():
        return label / label.sum()
    classes = torch.arange(len(vocabulary_of(sample)), device=label.device)
    return (classes == label[:, None]).float().mean(dim=0)


def training_batch(inputs: Tensor, samples: Sequence[ActionDataSample]) -> Batch:
    """Gather a batch from ``inputs [videos, views, 3, T, height, width]``. A view is a clip."""
    vocabulary = vocabulary_of(samples[0])
    if any(vocabulary_of(sample) != vocabulary for sample in samples[1:]):
        raise InputError('A training batch mixes vocabularies. Train on one list of classes.')
    for_each_view = [sample for sample in samples for _ in range(inputs.shape[1])]
    return Batch(
        clips=inputs.flatten(0, 1),
        targets=torch.stack([target_of(sample) for sample in for_each_view]),
        vocabulary=vocabulary,
        seeds=[seed_of(sample, 'seed') for sample in for_each_view],
        step_seed=seed_of(samples[0], 'step_seed'),
    )
