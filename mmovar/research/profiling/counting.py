"""Count parameters and multiply-adds on the meta device, where nothing is computed."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from mmovar.layers import VolumeAggregator, count_multiply_adds
from mmovar.layers.base_aggregator import BaseAggregator
from mmovar.models.state_dicts import TOKEN_TABLE
from mmovar.models.whole_step import Step
from mmovar.research.profiling.parts import SLOTS, PartTracker, increments
from mmovar.research.profiling.workloads import Workload


@dataclass(frozen=True)
class Counts:
    """The size of a pass.

    Attributes:
        views: The clips that the pipeline takes from a video.
        classes: K, the size of the vocabulary.
        volumes: M, the classes that get a similarity volume.
        parameters: By part. As in the papers, the text encoder's lack its token table.
        trained_parameters: Those of them that training changes.
        multiply_adds: By part, of one clip's forward pass. The text encoder's are for all classes.
    """

    frames: int
    views: int
    classes: int
    volumes: int
    parameters: dict[str, int]
    trained_parameters: int
    multiply_adds: dict[str, int]


class _CountedAggregator:
    """Stands in for an aggregator, whose scan PyTorch's counter can't see."""

    def __init__(self, aggregator: BaseAggregator) -> None:
        self.aggregator = aggregator
        self.volumes = self.multiply_adds = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        _, frames, height, width, _ = inputs[-1].shape
        volumes = inputs[0].shape[1] if isinstance(self.aggregator, VolumeAggregator) else 0
        self.volumes += volumes
        self.multiply_adds += count_multiply_adds(
            self.aggregator, volumes or 1, frames, (height, width)
        )
        return inputs[0]


def count(workload: Workload) -> Counts:
    with torch.device('meta'):
        model = workload.build_model().to('meta')
    if not workload.training:
        model.distiller = None
    counted = []
    for module in model.modules():
        if isinstance(module, BaseAggregator):
            counted.append(_CountedAggregator(module))
            module.forward = counted[-1]
    tracker, flops, views = PartTracker(model), FlopCounterMode(display=False), workload.decode()
    gauge = increments(
        lambda: flops.get_total_flops() // 2 + sum(each.multiply_adds for each in counted)
    )
    weights = _weights_by_part(model)
    trained = sum(w.numel() for part in weights.values() for w in part if w.requires_grad)
    with flops, tracker.reading(gauge) as readings:
        data = model.data_preprocessor(workload.batch(views, 1))
        # A head that sees the whole step would read its labels, and meta tensors have no values.
        data['data_samples'][0].set_metainfo(dict(step=Step(torch.empty(1), [0], [0], seed=0)))
        model(**data, mode='loss' if workload.training else 'tensor')
    return Counts(
        frames=views.shape[2],
        views=len(views),
        classes=len(workload.vocabulary),
        volumes=sum(each.volumes for each in counted),
        parameters={part: sum(map(torch.numel, weights[part])) for part in weights},
        trained_parameters=trained,
        multiply_adds={part: int(sum(readings[part])) for part in readings if any(readings[part])},
    )


def _weights_by_part(model: Any) -> dict[str, list[Tensor]]:
    parts = {slot: part for part, (slot, _) in SLOTS.items()}
    weights: dict[str, list[Tensor]] = {}
    for name, weight in model.named_parameters():
        if name != TOKEN_TABLE:
            weights.setdefault(parts.get(name.split('.')[0], 'other'), []).append(weight)
    return weights
