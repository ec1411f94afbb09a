"""Hold a back end to the plain PyTorch one, on small random inputs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from mmovar.ops.attention import window_attention
from mmovar.ops.cpu.embedding import embed_maps
from mmovar.ops.cpu.mamba_block import mamba_block
from mmovar.ops.cpu.swin_block import SwinWeights, swin_block
from mmovar.ops.scan import mamba_scan
from mmovar.ops.scan_weights import ScanWeights

Draw = Callable[..., Tensor]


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
            _relative_error(a, b)
            for a, b in zip(
                (actual, *torch.autograd.grad(actual, ours, probe)),
                (expected, *torch.autograd.grad(expected, plain, probe.float())),
                strict=True,
            )
        ]

    # A GPU gets the paper's sizes, which Triton compiles apart, and more sequences than programs.
    shape = (4, 16, 196, 128) if device.type == 'cuda' else (2, 6, 2, 48)
    errors = compare(
        lambda name, x, gate, *weights: mamba_scan(x, gate, ScanWeights(*weights), name),
        *(draw(*shape), draw(*shape), *_scan_weights(draw, shape[-1])),
    )
    if backend == 'c':
        errors += compare(_swin, draw(2, 9, 8, 16), *_swin_weights(draw, 16, 2))
        mixer = draw(16), draw(64, 16), draw(16, 32), *_scan_weights(draw, 32)
        errors += compare(_mamba, draw(2, 7, 9, 16), *mixer)
        errors.append(_relative_error(*_embeddings(draw)))
    if (backend, dtype) == ('triton', torch.float16) and _on_a_gpu().runs_on(device):
        block = [each.float() for each in (draw(2, 9, 8, 64), *_swin_weights(draw, 64, 4))]
        errors.append(_relative_error(_swin(backend, *block), _swin('torch', *block)))
    return torch.stack(errors).max().nan_to_num(torch.inf, torch.inf).item()


def _relative_error(actual: Tensor, expected: Tensor) -> Tensor:
    return (actual - expected).abs().max() / expected.abs().max()


def _scan_weights(draw: Draw, width: int) -> ScanWeights:
    return ScanWeights(
        *(draw(width, 4), draw(width), draw(36, width) * 24 / width),
        *(draw(width, 4), draw(width), -draw(width, 16).exp(), draw(width)),
    )


def _embeddings(draw: Draw) -> tuple[Tensor, Tensor]:
    maps, weight, bias = draw(2, 5, 6), draw(32, 1, 7, 7), draw(32)
    plain = F.conv2d(maps.unsqueeze(1), weight, bias, padding=3)
    return embed_maps(maps, weight, bias), plain.permute(0, 2, 3, 1)


def _swin_weights(draw: Draw, width: int, heads: int) -> list[Tensor]:
    def linear(outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
        return draw(outputs, inputs) * 4 / inputs**0.5, draw(outputs)

    attention = draw(width), draw(width), *linear(3 * width, width), *linear(width, width)
    mlp = draw(width), draw(width), *linear(4 * width, width), *linear(width, 4 * width)
    return [draw(169, heads), *attention, *mlp]


def _on_a_gpu() -> ModuleType:
    return import_module('mmovar.ops.gpu.swin')  # Not every installation has Triton.


def _swin(backend: str, x: Tensor, *weights: Tensor) -> Tensor:
    w, row = SwinWeights(*weights), x.shape[-1:]
    if backend != 'torch':
        whole = swin_block if backend == 'c' else _on_a_gpu().swin_block
        return whole(x, w, 7, 3, 1e-5)
    normed = F.layer_norm(x, row, w.norm1, w.norm1_bias)
    z = x + F.linear(
        window_attention(normed, w.qkv, w.qkv_bias, w.table, 7, 3), w.proj, w.proj_bias
    )
    hidden = F.gelu(F.linear(F.layer_norm(z, row, w.norm2, w.norm2_bias), w.fc1, w.fc1_bias))
    return z + F.linear(hidden, w.fc2, w.fc2_bias)


def _mamba(
    backend: str, x: Tensor, norm: Tensor, in_proj: Tensor, out_proj: Tensor, *scan: Tensor
) -> Tensor:
    if backend == 'c':
        return mamba_block(x, norm, in_proj, out_proj, ScanWeights(*scan), 1e-5)
    u, gate = F.linear(F.rms_norm(x, norm.shape, norm, 1e-5), in_proj).chunk(2, dim=-1)
    return x + F.linear(mamba_scan(u, gate, ScanWeights(*scan), 'torch'), out_proj)
