"""A loss over all the clips of an optimizer step, however they are dealt to ranks and rounds.

Each batch computes the whole loss, with the other batches' rows as constants. The sum of those
gradients is the loss's own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from mmengine.dist import all_gather_object, get_rank
from torch import Tensor


@dataclass(frozen=True)
class Step:
    """Some or all of a step's clips, in the sampler's order.

    Attributes:
        summaries: What the head makes of each, without gradients, ``[N, ...]``.
        labels: Each one's likeliest class.
        clip_seeds: The seeds of the choices about each.
        seed: The step's.
        own: The places of the batch in hand among them.
        words: Each one's bag of words.
        is_filler: They only repeat the step's first, on a rank that has no clip of its own.
    """

    summaries: Tensor
    labels: list[int]
    clip_seeds: list[int]
    seed: int
    own: range = range(1)
    words: Sequence[tuple[str, ...]] = ()
    is_filler: bool = False

    def __deepcopy__(self, memo: dict[int, Any]) -> 'Step':
        return self

    def rows(self, function: Callable[[Tensor], Tensor], own: Tensor) -> Tensor:
        """Apply a function of single clips to all, with gradients for the batch's ``own``."""
        mine = function(own)
        if len(own) == len(self.summaries):
            return mine
        with torch.no_grad():
            rows = function(self.summaries.to(own.device))
        # The losses of a step's batches are averaged, and these parts of a gradient must add up.
        mine = mine.detach() + len(rows) / len(own) * (mine - mine.detach())
        return rows.slice_scatter(mine, start=self.own.start, end=self.own.stop)


def whole_step(batches: Sequence[Step]) -> list[Step]:
    """Join this rank's batches with the other ranks', and return the whole as each one sees it."""
    ranks = all_gather_object([replace(each, summaries=each.summaries.cpu()) for each in batches])
    parts: list[Step] = []
    places = []
    for turn in zip(*ranks, strict=True):
        for rank, batch in enumerate(turn):
            if rank == get_rank():
                start = 0 if batch.is_filler else sum(len(part.labels) for part in parts)
                places.append(range(start, start + len(batch.labels)))
            if not batch.is_filler:
                parts.append(batch)
    whole = Step(
        torch.cat([part.summaries for part in parts]),
        [label for part in parts for label in part.labels],
        [seed for part in parts for seed in part.clip_seeds],
        parts[0].seed,
        words=[bag for part in parts for bag in part.words],
    )
    return [replace(whole, own=own) for own in places]
