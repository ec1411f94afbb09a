import sys
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests.ops.agreement import assert_agree, require, results, scan_inputs, scan_with


def equations(x, gate, conv, conv_bias, select, step, step_bias, decay, skip):
    """Mamba's Algorithm 2, one sequence and one step at a time."""
    rank, states, width = step.shape[1], decay.shape[1], conv.shape[1]
    out = torch.zeros_like(x)
    for n in range(x.shape[0]):
        for p in range(x.shape[2]):
            h = torch.zeros_like(decay)
            for t in range(x.shape[1]):
                seen = [conv[:, -1 - lag] * x[n, t - lag, p] for lag in range(min(width, t + 1))]
                u = F.silu(sum(seen) + conv_bias)
                low_rank, b, c = (select @ u).split([rank, states, states])
                delta = F.softplus(step @ low_rank + step_bias)
                h = torch.exp(delta[:, None] * decay) * h + torch.outer(delta * u, b)
                out[n, t, p] = (h @ c + skip * u) * F.silu(gate[n, t, p])
    return out


def exact(tensors):
    return results(scan_with('torch'), *(tensor.double() for tensor in tensors))


def test_a_gradient_of_rank_one_is_laid_out_as_its_weight():
    require('c')
    tensors = scan_inputs(rank=1)
    assert results(scan_with('c'), *tensors)['input 5'].stride() == tensors[5].stride()


def test_the_reference_follows_the_equations():
    tensors = [tensor.double() for tensor in scan_inputs()]
    assert_agree(exact(tensors), results(equations, *tensors), tolerance=1e-12)


@given(
    volume=st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 4)),
    channels=st.integers(1, 50),
    rank=st.integers(1, 9),
    states=st.integers(1, 20),
    width=st.integers(1, 5),
)
def test_c_agrees_at_any_size(volume, channels, rank, states, width):
    require('c')
    tensors = scan_inputs(volume, channels, rank, states, width)
    assert_agree(results(scan_with('c'), *tensors), exact(tensors), tolerance=2e-5)


def test_c_holds_over_a_whole_clip_as_one_sequence():
    require('c')
    tensors = scan_inputs((1, 3136, 1), channels=16)
    assert_agree(results(scan_with('c'), *tensors), exact(tensors))


def test_c_survives_huge_inputs_and_passes_nan_on():
    require('c')
    x, gate, *weights = scan_inputs()
    tensors = [300 * x, 300 * gate, *weights]
    assert_agree(results(scan_with('c'), *tensors), exact(tensors), tolerance=1e-3)
    x[0, 2, 0, 0] = torch.nan
    spoilt = scan_with('c')(x, gate, *weights).isnan()
    assert spoilt[0, 2:, 0].all()
    assert spoilt.sum() == spoilt[0, 2:, 0].numel()


def test_mamba_ssm_is_called_as_it_documents(monkeypatch):
    """transformers' own scan stands in for the CUDA kernel, whose arguments it shares."""
    from transformers.models.mamba.modeling_mamba import mamba_selective_scan

    stand_in = SimpleNamespace(selective_scan_fn=mamba_selective_scan)
    monkeypatch.setitem(sys.modules, 'mamba_ssm.ops.selective_scan_interface', stand_in)
    tensors = scan_inputs()
    assert_agree(results(scan_with('mamba-ssm'), *tensors), exact(tensors))


@pytest.mark.parametrize('volume', [(3, 16, 196), (2, 3136, 1), (1, 1, 1)])
@pytest.mark.parametrize(
    ('dtype', 'tolerance'), [(torch.float32, 1e-3), (torch.float16, 2e-2), (torch.bfloat16, 1e-1)]
)
@pytest.mark.parametrize('backend', ['triton', 'mamba-ssm'])
def test_gpu_back_ends_agree(backend, dtype, tolerance, volume):
    require(backend, 'cuda')
    tensors = [tensor.to('cuda', dtype) for tensor in scan_inputs(volume, channels=128, rank=4)]
    assert_agree(results(scan_with(backend), *tensors), exact(tensors), tolerance)
