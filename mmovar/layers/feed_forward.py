"""The MLP of the aggregator's attention blocks."""

from torch import Tensor, nn

MLP_RATIO = 4


class FeedForward(nn.Module):
    """``fc2(GELU(fc1(x)))`` on the last axis."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(channels, MLP_RATIO * channels)
        self.fc2 = nn.Linear(MLP_RATIO * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(nn.functional.gelu(self.fc1(x)))
