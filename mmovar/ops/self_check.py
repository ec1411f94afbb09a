"""Hold a back end to the plain PyTorch one, on small random inputs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from mmovar.ops.attention import window_attention
from mmovar.ops.rowwise import layer_norm, linear_gelu, rms_norm
from mmovar.ops.scan import mamba_scan
from mmovar.ops.scan_weights import ScanWeights


def largest_error(backend: str, device: torch.device, dtype: torch.dtype) -> float:
    """Compare outputs and gradients, each relative to the reference's largest entry."""
    # A new thread is outside the caller's inference mode, autocast and checkpointing.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_largest_error, backend, device, dtype).result()


def _largest_error(backend: str, device: torch.device, dtype: torch.dtype) -> float:
    # The caller's random numbers must not depend on whether a check ran.
    generator = torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return (0.5 * torch.randn(shape, generator=generator, device='cpu')).to(device, dtype)

    def compare(function: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
        ours = [x.detach().requires_grad_() for x in inputs]
        plain = [x.detach().float().requires_grad_() for x in inputs]
        actual, expected = function(backend, *ours), function('torch', *plain)
        probe = draw(*actual.shape)
        return [
            (a - b).abs().max() / b.abs().max()
            for a, b in zip(
                (actual, *torch.autograd.grad(actual, ours, probe)),
                (expected, *torch.autograd.grad(expected, plain, probe.float())),
                strict=True,
            )
        ]

    # A GPU gets the paper's sizes, which Triton compiles apart, and more sequences than programs.
    shape = (4, 16, 196, 128) if device.type == 'cuda' else (2, 6, 2, 48)
    width = shape[-1]
    errors = compare(
        lambda name, x, gate, *weights: mamba_scan(x, gate, ScanWeights(*weights), name),
        *(draw(*shape), draw(*shape), draw(width, 4), draw(width), draw(36, width) * 24 / width),
        *(draw(width, 4), draw(width), -draw(width, 16).exp(), draw(width)),
    )
    if backend == 'c':
        x, bias = draw(2, 5, 6, 32), draw(32)
        errors += compare(
            lambda name, x, weight, bias, table: window_attention(
                x, weight, bias, table, 4, 2, name
            ),
            *(x, draw(96, 32), draw(96), draw(49, 2)),
        )
        errors += compare(lambda name, x, w, b: layer_norm(x, w, b, 1e-5, name), x, draw(32), bias)
        errors += compare(lambda name, x, w: rms_norm(x, w, 1e-5, name), x, draw(32))
        errors += compare(lambda name, x, w, b: linear_gelu(x, w, b, name), x, draw(32, 32), bias)
    return torch.stack(errors).max().nan_to_num(torch.inf, torch.inf).item()
