"""PyTorch's norms over the channels, run by the aggregator's back end."""

from torch import Tensor, nn

from mmovar.ops.rowwise import layer_norm, rms_norm

EPSILON = 1e-5


class LayerNorm(nn.LayerNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, EPSILON)

    def forward(self, x: Tensor, backend: str = 'torch') -> Tensor:
        return layer_norm(x, self.weight, self.bias, EPSILON, backend)


class RMSNorm(nn.RMSNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, EPSILON)

    def forward(self, x: Tensor, backend: str = 'torch') -> Tensor:
        return rms_norm(x, self.weight, EPSILON, backend)
