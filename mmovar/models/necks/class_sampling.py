"""Choose the classes that get a similarity volume."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.errors import InputError
from mmovar.registry import MODELS

# A class that was left out gets about e^−20 of the least likely scored one's probability.
_LEFT_OUT_MARGIN = 20.0


@MODELS.register_module()
class TopClassSampler:
    """In training, take each clip's true classes and then the likeliest (SimVA, Section 2.2).

    Args:
        budget: M, the number of classes for each clip.
        noise: U[0, noise) is added to the prior, so that unlikely classes get a turn.
    """

    def __init__(self, budget: int = 100, noise: float = 0.5) -> None:
        if budget < 2:
            raise InputError(f'The class budget is {budget}; a loss needs at least 2 classes.')
        self.budget = budget
        self.noise = noise

    def __call__(self, prior: Tensor, targets: Tensor, seeds: Sequence[int]) -> Tensor | None:
        """Map cosines and targets ``[B, K]`` to classes ``[B, M]``, or to None if all fit."""
        classes = prior.shape[1]
        if classes <= self.budget:
            return None
        noise = torch.stack(
            [torch.rand(classes, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
        )
        ranking = prior.float() + self.noise * noise.to(prior.device, non_blocking=True)
        return ranking.masked_fill(targets > 0, torch.inf).topk(self.budget, dim=1).indices


@MODELS.register_module()
class AdaptiveShortlist:
    """In testing, take classes by the prior until they cover a share of its probability.

    Args:
        coverage: That share.
        floor: The fewest classes to take.
        cap: The most. Equal to ``floor``, it gives a fixed M.
    """

    def __init__(self, coverage: float = 0.99, floor: int = 8, cap: int = 100) -> None:
        if not (0 <= coverage <= 1 and 1 <= floor <= cap):
            raise InputError('A shortlist needs 0 ≤ coverage ≤ 1 and 1 ≤ floor ≤ cap.')
        self.coverage = coverage
        self.floor = floor
        self.cap = cap

    def __call__(self, prior_logits: Tensor) -> Tensor:
        """Map one clip's logits ``[K]`` to its classes, the likeliest first."""
        probabilities, order = prior_logits.softmax(dim=0).sort(descending=True, stable=True)
        needed = int((probabilities.cumsum(dim=0) < self.coverage).sum()) + 1
        return order[: min(max(needed, self.floor), self.cap)]


def with_left_out_last(scored: Tensor, classes: Tensor, prior: Tensor) -> Tensor:
    """Spread the logits ``[..., M]`` of ``classes`` over all ``K``. The rest follow the prior."""
    below = scored.amin(dim=-1, keepdim=True) - _LEFT_OUT_MARGIN
    # Cosines stay as they are, and a prior in logits mustn't close the margin.
    return (below + F.normalize(prior, torch.inf, dim=-1, eps=1.0)).scatter(-1, classes, scored)
