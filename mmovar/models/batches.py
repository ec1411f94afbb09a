"""Read what a batch's data samples carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import torch
from mmaction.structures import ActionDataSample
from mmengine.structures import BaseDataElement
from torch import Tensor

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError
from mmovar.models.features import Batch, VideoFeatures
from mmovar.models.whole_step import Step


@dataclass
class TrainingBatch(Batch):
    """A batch as the recognizer sees it.

    Attributes:
        stored: Features that stand in for the clips, which then have no pixels.
        step: All the clips of its optimizer step, if the loop has looked at them.
        words: Each clip's bag of words, which may be empty.
        is_filler: It only keeps a rank busy that has no clip of its own.
    """

    stored: VideoFeatures | None = None
    step: Step | None = None
    words: Sequence[tuple[str, ...]] = ()
    is_filler: bool = False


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


def training_batch(inputs: Tensor, samples: Sequence[ActionDataSample]) -> TrainingBatch:
    """Gather a batch from ``inputs [videos, views, 3, T, height, width]``. A view is a clip."""
    vocabulary = vocabulary_of(samples[0])
    if any(vocabulary_of(sample) != vocabulary for sample in samples[1:]):
        raise InputError('A training batch mixes vocabularies. Train on one list of classes.')
    for_each_view = [sample for sample in samples for _ in range(inputs.shape[1])]
    return TrainingBatch(
        clips=inputs.flatten(0, 1),
        targets=torch.stack([target_of(sample) for sample in for_each_view]),
        vocabulary=vocabulary,
        seeds=[seed_of(sample, 'seed') for sample in for_each_view],
        step_seed=seed_of(samples[0], 'step_seed'),
        stored=carried_features(samples),
        step=samples[0].get('step'),
        words=[sample.get('words', ()) for sample in for_each_view],
        is_filler=samples[0].get('loss_weight') == 0,
    )


def named_features(video: VideoFeatures) -> dict[str, Tensor]:
    """Return the features under the names that they are stored by."""
    parts = {each.name: getattr(video, each.name) for each in fields(VideoFeatures)}
    named = {name: part for name, part in parts.items() if isinstance(part, Tensor)}
    return named | {f'layer{number}': tokens for number, tokens in video.layers.items()}


def features_by_name(named: Mapping[str, Tensor]) -> VideoFeatures:
    """Undo :func:`named_features`, at full precision."""
    parts = {name: feature.float() for name, feature in named.items()}
    numbered = [name for name in parts if name.startswith('layer')]
    layers = {int(name.removeprefix('layer')): parts.pop(name) for name in numbered}
    return VideoFeatures(**parts, layers=layers)


def carry_features(sample: ActionDataSample, named: Mapping[str, Tensor]) -> None:
    """Give a sample its video's stored features, which then stand in for its pixels."""
    sample.set_field(BaseDataElement(**named), 'stored_features')


def carried_features(samples: Sequence[ActionDataSample] | None) -> VideoFeatures | None:
    """Return the stored features of the samples' views, if they carry any."""
    if not samples or 'stored_features' not in samples[0]:
        return None
    stored = [dict(sample.stored_features.items()) for sample in samples]
    return features_by_name(
        {name: torch.cat([each[name] for each in stored]) for name in stored[0]}
    )
