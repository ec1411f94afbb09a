"""Mamba's scan through mamba-ssm's CUDA kernel."""

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from mmovar.ops.scan_weights import ScanWeights
from mmovar.ops.torch_scan import causal_conv


def mamba_ssm_scan(x: Tensor, gate: Tensor, weights: ScanWeights) -> Tensor:
    """See :func:`mmovar.ops.mamba_scan`."""
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    def steps_last(tensor: Tensor) -> Tensor:
        return rearrange(tensor.to(x.dtype), 'n l p e -> (n p) e l').contiguous()

    rank, states = weights.step.shape[1], weights.decay.shape[1]
    u = F.silu(causal_conv(x, weights.conv, weights.conv_bias)).to(x.dtype)
    low_rank, write, read = F.linear(u, weights.select).split([rank, states, states], dim=-1)
    y = selective_scan_fn(
        steps_last(u),
        steps_last(F.linear(low_rank, weights.step)),
        weights.decay.float(),
        steps_last(write),
        steps_last(read),
        D=weights.skip.float(),
        z=steps_last(gate),
        delta_bias=weights.step_bias.float(),
        delta_softplus=True,
    )
    return rearrange(y, '(n p) e l -> n l p e', n=x.shape[0])
