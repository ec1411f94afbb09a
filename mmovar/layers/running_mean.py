"""The mean of what training has seen."""

import torch
from torch import Tensor, distributed, nn

# The last few hundred steps count most, so that the mean follows encoders that are being trained.
DECAY = 0.99


class RunningMean(nn.Module):
    """The mean of the vectors of earlier optimizer steps, on all ranks.

    Unlike a batch norm's, it doesn't depend on how a step is divided among batches and devices.

    Attributes:
        mean: ``[width]``, and zero during the first step.
    """

    mean: Tensor
    sums: Tensor
    step: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer('mean', torch.zeros(width))
        self.register_buffer('sums', torch.zeros(width + 1))  # The last is the vectors' count.
        self.register_buffer('step', torch.tensor(-1))

    @torch.no_grad()
    def record(self, vectors: Tensor, step: int) -> None:
        """Take in ``[N, width]``. ``step`` is any number that tells this step from the last."""
        ended = self.step != step
        self.mean = torch.where(ended, self.sums[:-1] / self.sums[-1].clamp(min=1), self.mean)
        sums = nn.functional.pad(vectors.float(), (0, 1), value=1).sum(dim=0)
        if distributed.is_available() and distributed.is_initialized():
            distributed.all_reduce(sums)
        self.sums = torch.where(ended, DECAY * self.sums, self.sums) + sums
        self.step.fill_(step)
