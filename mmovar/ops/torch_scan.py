"""Mamba's scan in plain PyTorch: the reference for every other back end."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.scan_weights import ScanWeights


def torch_scan(x: Tensor, gate: Tensor, weights: ScanWeights) -> Tensor:
    """See :func:`mmovar.ops.mamba_scan`."""
    rank, states = weights.step.shape[1], weights.decay.shape[1]
    precise = torch.promote_types(x.dtype, torch.float32)

    u = F.silu(causal_conv(x.to(precise), weights.conv, weights.conv_bias))
    selected = F.linear(u.to(x.dtype), weights.select)
    low_rank, write, read = selected.split([rank, states, states], dim=-1)
    step = F.softplus(F.linear(low_rank, weights.step).to(precise) + weights.step_bias)

    # With the channels last, every product below runs along contiguous memory.
    decay = weights.decay.t().contiguous()
    state = u.new_zeros(())
    outputs = []
    for step_t, input_t, write_t, read_t in zip(
        step.unsqueeze(-2).unbind(1),
        (step * u).unsqueeze(-2).unbind(1),
        write.to(precise).unsqueeze(-1).unbind(1),
        read.to(precise).unsqueeze(-1).unbind(1),
        strict=True,
    ):
        state = torch.addcmul(torch.exp(step_t * decay) * state, write_t, input_t)
        outputs.append((state * read_t).sum(-2))
    y = torch.stack(outputs, dim=1) + u * weights.skip
    return (y * F.silu(gate.to(precise))).to(x.dtype)


def causal_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve each channel of ``[N, L, P, E]`` with its row of ``[E, K]``, looking back in L."""
    length, width = x.shape[1], weight.shape[1]
    padded = F.pad(x, (0, 0, 0, 0, width - 1, 0))
    out = bias
    for start, tap in enumerate(weight.t().contiguous()):
        out = torch.addcmul(out, padded[:, start : start + length], tap)
    return out
