"""The Triton kernels with no GPU: interpreted, and compiled for named ones."""

import importlib.util

import pytest
import torch

from mmovar.layers.swin_block import SwinBlock
from mmovar.ops import self_check
from mmovar.ops.backends import TOLERANCES
from tests.ops.agreement import assert_agree, draw, results, scan_inputs, scan_with
from tests.tiny import perturb

triton = pytest.importorskip('triton')
from mmovar.ops.gpu import scan, swin  # noqa: E402

TYPES = {torch.float32: 'fp32', torch.float16: 'fp16', torch.bfloat16: 'bf16'}
TYPES |= {torch.int64: 'i64', int: 'i32', float: 'fp32'}


def compiled_for(capability, kernel, arguments, constants, num_warps):
    signature = {}
    for name, value in zip(kernel.arg_names, arguments, strict=False):
        signature[name] = f'*{TYPES[value.dtype]}' if torch.is_tensor(value) else TYPES[type(value)]
        if not torch.is_tensor(value) and value == 1:  # A launch makes a constant of a 1.
            constants[name] = 1
    signature.update(dict.fromkeys(constants, 'constexpr'))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    target = triton.backends.compiler.GPUTarget('cuda', capability, 32)
    return triton.compile(source, target, dict(num_warps=num_warps))


@pytest.fixture
def interpreter(monkeypatch):
    """Triton decides at import whether to interpret a function, so import the kernels anew."""
    from triton.runtime.interpreter import InterpretedFunction

    monkeypatch.setenv('TRITON_INTERPRET', '1')
    for module in (triton.language, triton.language.standard):
        for name, value in list(vars(module).items()):
            if isinstance(value, triton.JITFunction):
                monkeypatch.setattr(module, name, InterpretedFunction(value.fn))
    for name, value in list(vars(triton.language.core).items()):
        monkeypatch.setattr(triton.language.core, name, value)  # It leaves its patches here.
    for launcher, name in ((scan, 'kernels'), (swin, 'swin_kernel')):
        spec = importlib.util.find_spec(f'mmovar.ops.gpu.{name}')
        spec.loader.exec_module(kernels := importlib.util.module_from_spec(spec))
        monkeypatch.setattr(launcher, name, kernels)


@pytest.mark.parametrize(
    ('channels', 'heads', 'window', 'shift', 'grid'), [(64, 4, 7, 3, (9, 8)), (32, 1, 4, 0, (3, 5))]
)
def test_a_whole_swin_block_agrees_in_the_interpreter(
    interpreter, channels, heads, window, shift, grid
):
    block = perturb(SwinBlock(channels, heads, window, shift), 0.1).requires_grad_(False)
    (x,) = draw((2, *grid, channels))
    assert swin.fits(block._weights(), window)
    actual = swin.swin_block(x, block._weights(), window, shift, 1e-5)
    torch.testing.assert_close(actual, block(x, 'torch'), atol=0.01, rtol=0)


def test_the_back_ends_own_check_passes_that_block(interpreter):
    torch.manual_seed(0)

    def halved(*shape):
        return (0.5 * torch.randn(shape)).half().float()

    block = halved(2, 9, 8, 64), *self_check._swin_weights(halved, 64, 4)
    actual, expected = (self_check._swin(name, *block) for name in ('triton', 'torch'))
    assert self_check._relative_error(actual, expected) < TOLERANCES[torch.float16] / 4


@pytest.mark.parametrize(
    ('dtype', 'tolerance', 'sizes'),
    [
        (torch.float32, 1e-5, dict(volume=(2, 5, 2), channels=40, rank=3, states=12)),
        (torch.float32, 1e-5, dict(volume=(1, 1, 1), rank=1)),
        (torch.float16, 1e-2, dict(volume=(1, 3, 1))),
        (torch.bfloat16, 8e-2, dict(volume=(1, 3, 1))),
    ],
)
def test_agrees_in_the_interpreter(interpreter, monkeypatch, dtype, tolerance, sizes):
    # Several blocks of rows, and programs that take unequal numbers of sequences.
    monkeypatch.setattr(scan, 'BLOCK_ROWS', 8)
    monkeypatch.setattr(scan, 'BACKWARD_PROGRAMS', 6)
    tensors = [tensor.to(dtype) for tensor in scan_inputs(**sizes)]
    actual = results(scan_with('triton'), *tensors)
    assert {value.dtype for value in actual.values()} == {dtype}
    assert_agree(actual, results(scan_with('torch'), *(x.double() for x in tensors)), tolerance)


@pytest.mark.parametrize(
    ('capability', 'dtype', 'sizes'),
    [
        (80, torch.float16, dict(channels=128, rank=4)),
        (90, torch.bfloat16, dict(channels=128, rank=4)),
        (90, torch.float32, dict(volume=(1, 1, 1), channels=24, rank=1)),
    ],
)
def test_compiles_for_gpus(monkeypatch, capability, dtype, sizes):
    compiled = []

    def compile_in_place_of_launching(kernel, programs, *arguments, num_warps=4, **constants):
        constants.update(E=arguments[0].shape[-1], BLOCK_E=scan.BLOCK_E)
        compiled.append(compiled_for(capability, kernel, arguments, constants, num_warps))

    monkeypatch.setattr(scan, '_launch', compile_in_place_of_launching)
    results(scan_with('triton'), *(tensor.to(dtype) for tensor in scan_inputs(**sizes)))
    assert len(compiled) == 5
    for kernel in compiled:
        assert f'.target sm_{capability}' in kernel.asm['ptx']
        assert kernel.asm['cubin']


@pytest.mark.parametrize('capability', [80, 90])
def test_the_swin_block_compiles_for_gpus(monkeypatch, capability):
    compiled, kernel = [], swin.swin_kernel.swin_block

    def compile_in_place_of_launching(*arguments, num_warps, num_stages, **constants):
        compiled.append(compiled_for(capability, kernel, arguments, constants, num_warps))

    monkeypatch.setattr(swin.swin_kernel, 'swin_block', {(1, 4): compile_in_place_of_launching})
    swin.swin_block(torch.ones(1, 14, 14, 64), SwinBlock(64, 4, 7, 3)._weights(), 7, 3, 1e-5)
    assert compiled[0].metadata.shared <= 48 * 1024
