"""Predictions that mix several softmaxes, which can't be cut down to fewer classes afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Mixture:
    """Logits whose probabilities are to be mixed, once it is known which classes compete.

    Attributes:
        logits: ``[B, components, K]``. A component that is −∞ for some classes counts only when
            exactly the others compete.
        shares: Each component's, for a test named ``benchmark/subset`` or ``benchmark``, and under
            ``''`` for any other. By default they are equal.
    """

    logits: Tensor
    shares: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def among(self, columns: Tensor | slice = slice(None), test: str = '') -> Tensor:
        """Return the logarithms of the mixed probabilities, ``[B, len(columns)]``."""
        logits = self.logits[..., columns]
        known = self.logits.isneginf().logical_not().sum(dim=-1, keepdim=True)
        counts = (known == logits.shape[-1]) | (known == self.logits.shape[-1])
        counts &= ~logits.isneginf().any(dim=-1, keepdim=True)
        given = (
            self.shares[key] for key in (test, test.partition('/')[0], '') if key in self.shares
        )
        shares = counts * logits.new_tensor(next(given, [1] * logits.shape[1]))[:, None]
        shares = shares / shares.sum(dim=1, keepdim=True)
        return (torch.where(counts, logits, 0).log_softmax(dim=-1) + shares.log()).logsumexp(dim=1)
