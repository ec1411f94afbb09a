"""Inputs and comparisons for the tests of kernels and of the aggregator."""

import pytest
import torch

from mmovar.ops import ScanWeights, available_backends, mamba_scan


def require(backend, device='cpu'):
    if device == 'cuda' and not torch.cuda.is_available():
        pytest.skip('there is no GPU')
    if backend not in available_backends(device):
        pytest.skip(f'the {backend} back end is not available on {device}')


def draw(*shapes):
    generator = torch.Generator().manual_seed(1)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def scan_inputs(volume=(2, 5, 3), channels=32, rank=2, states=16, width=4):
    """x, the gate, and then the weights in order."""
    tokens, row = (*volume, channels), (channels,)
    x, gate, conv, conv_bias, select, step, step_bias, decay, skip = draw(
        *(tokens, tokens, (channels, width), row, (rank + 2 * states, channels)),
        *((channels, rank), row, (channels, states), row),
    )
    select /= channels**0.5
    return [x, gate, conv / 2, conv_bias, select, step, 3 * step_bias - 3, -decay.exp(), skip]


def scan_with(backend):
    return lambda x, gate, *weights: mamba_scan(x, gate, ScanWeights(*weights), backend)


def results(function, *tensors, weights=()):
    """The output, and the gradients of all inputs and of the named ``weights``."""
    leaves = {f'input {i}': tensor.clone().requires_grad_() for i, tensor in enumerate(tensors)}
    output = function(*leaves.values())
    leaves.update(weights)
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(2)).to(output)
    gradients = torch.autograd.grad(output, list(leaves.values()), probe, materialize_grads=True)
    return {'output': output.detach(), **dict(zip(leaves, gradients, strict=True))}


def assert_agree(actual, expected, tolerance=1e-4):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert actual[name].shape == value.shape, name
        error = (actual[name].to(value) - value).abs().max()
        assert error <= tolerance * value.abs().max().clamp(min=0.1), name
