"""One direction of Mamba's selective state-space model."""

import math

import torch
from torch import Tensor, nn

from mmovar.layers.whole_blocks import plain
from mmovar.ops import ScanWeights, mamba_scan

EXPANSION = 2
STATES = 16
CONV_WIDTH = 4
STEP_RANGE = (0.001, 0.1)


class SelectiveSSM(nn.Module):
    """What Mamba-1 has between its projections, with mamba-ssm's names and initial values."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner, rank = EXPANSION * channels, math.ceil(channels / 16)
        self.conv1d = nn.Conv1d(inner, inner, CONV_WIDTH, groups=inner)
        self.x_proj = nn.Linear(inner, rank + 2 * STATES, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.A_log = nn.Parameter(torch.arange(1.0, STATES + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        steps = torch.empty(inner).uniform_(*map(math.log, STEP_RANGE)).exp()
        with torch.no_grad():
            self.dt_proj.bias.copy_(steps.expm1().log())  # The inverse of softplus.

    def no_weight_decay(self) -> set[str]:
        return {'A_log', 'D'}

    def scan(self, x: Tensor, gate: Tensor, backend: str) -> Tensor:
        """Scan ``x`` along L and gate the result. All three are ``[N, L, P, 2C]``."""
        return mamba_scan(x, gate, self.scan_weights(), backend)

    def scan_weights(self) -> ScanWeights:
        assert self.conv1d.bias is not None
        return ScanWeights(
            conv=plain(self.conv1d).weight.squeeze(1),
            conv_bias=self.conv1d.bias,
            select=plain(self.x_proj).weight,
            step=plain(self.dt_proj).weight,
            step_bias=self.dt_proj.bias,
            decay=-self.A_log.to(torch.promote_types(self.A_log.dtype, torch.float32)).exp(),
            skip=self.D,
        )
