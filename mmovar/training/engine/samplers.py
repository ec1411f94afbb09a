"""The order of training, which is the same on any number of devices."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from torch.utils.data import Sampler

from mmovar.datasets.draw import Draw
from mmovar.errors import InputError
from mmovar.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SeededSampler(Sampler[Draw]):
    """Shuffle the videos, and give each visit a seed from the run's, the epoch and its position.

    Args:
        dataset: One of mmovar's, since it must take a ``Draw`` for an index.
        seed: The runner supplies it.
        balanced: Visit all classes equally often, repeating the videos of small ones.
    """

    def __init__(self, dataset: Any, seed: int | None = None, balanced: bool = False) -> None:
        if not hasattr(dataset, 'vocabulary_of'):
            raise InputError(
                f"mmovar.SeededSampler can't draw from a {type(dataset).__name__}. Use one of "
                "mmovar's data sets, or MMEngine's DefaultSampler and EpochBasedTrainLoop."
            )
        self.dataset = dataset
        self.seed = sync_random_seed() if seed is None else seed
        self.balanced = balanced
        self.epoch = 0
        self.rank, self.world_size = get_dist_info()

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def visits(self, count: int) -> np.ndarray:
        """Return this epoch's first visits over all ranks, as rows of video, seed and step seed."""
        random = np.random.default_rng([self.seed, self.epoch])
        size = len(self.dataset)
        order = self._balanced_order(random) if self.balanced else random.permutation(size)
        return np.column_stack([np.resize(order, count), random.integers(2**31, size=(count, 2))])

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / self.world_size)

    def __iter__(self) -> Iterator[Draw]:
        rows = self.visits(len(self) * self.world_size)[self.rank :: self.world_size]
        return (Draw(*row.tolist()) for row in rows)

    def _balanced_order(self, random: np.random.Generator) -> np.ndarray:
        labels = np.asarray(self.dataset.labels)
        _, sizes = np.unique(labels, return_counts=True)
        classes = np.split(labels.argsort(kind='stable'), sizes.cumsum()[:-1])
        each = math.ceil(len(labels) / len(classes))
        return random.permutation(
            np.concatenate([np.resize(random.permutation(videos), each) for videos in classes])
        )


class StepBatchSampler(Sampler[list[Draw]]):
    """Deal each optimizer step's clips to the ranks, in as many rounds as their batches need.

    An epoch is a whole number of steps. Where a step doesn't divide evenly, batches differ by one
    clip and their losses are weighted, so that each clip counts the same.

    Attributes:
        accumulation: The rounds in a step.
        steps: The steps in an epoch.
        skipped_steps: The steps to leave out at the start, when an epoch is resumed.
    """

    def __init__(self, sampler: SeededSampler, batch_size: int, total_batch: int) -> None:
        self.sampler = sampler
        self.total_batch = total_batch
        self.accumulation = math.ceil(total_batch / (batch_size * sampler.world_size))
        self.steps = max(len(sampler.dataset) // total_batch, 1)
        self.skipped_steps = 0

    def __len__(self) -> int:
        return self.steps * self.accumulation

    def __iter__(self) -> Iterator[list[Draw]]:
        visits = self.sampler.visits(self.steps * self.total_batch)
        batches = self.accumulation * self.sampler.world_size
        for step in np.split(visits, self.steps)[self.skipped_steps :]:
            step_seed = int(step[0, 2])
            for rows in np.array_split(step, batches)[self.sampler.rank :: self.sampler.world_size]:
                weight = len(rows) * batches / self.total_batch
                # A rank that is left without a clip must still take part, with no weight.
                clips = (rows if len(rows) else step[:1]).tolist()
                yield [Draw(video, seed, step_seed, weight) for video, seed, _ in clips]
