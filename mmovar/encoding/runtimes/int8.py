"""Run a module in ONNX Runtime, with its linear maps in 8-bit integers.

Each token is rounded on a scale of its own. A few tokens of a ViT are hundreds of times larger than
the rest, and a shared scale would leave the rest a handful of levels. No calibration is needed.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from mmovar.encoding.runtimes.session import Session, runtime
from mmovar.encoding.runtimes.tracing import trace

RECIPE = f'int8 2, PyTorch {torch.__version__}, ONNX Runtime {runtime().__version__}'
"""What a built model depends on. Raise the number when a translation below changes."""

_TOKEN_LEVELS = 255.0
# Without VNNI, x86 adds two products in 16 bits, which weights up to 127 would overflow.
_WEIGHT_LEVELS = 63.0
_LEAST_SCALE = 1e-20


def build(module: nn.Module, example: Tensor) -> bytes:
    """Return the module as an ONNX model for inputs of the example's shape."""
    import onnx

    translations = {torch.ops.aten.linear.default: _linear, torch.ops.aten.split.Tensor: _split}
    program = trace(module, (example,), opset_version=20, custom_translation_table=translations)
    with TemporaryDirectory() as folder:
        traced, folded = Path(folder, 'traced.onnx'), Path(folder, 'folded.onnx')
        program.save(traced, external_data=True)
        # Folding the constants rounds the weights. Higher levels would suit only this processor.
        level = runtime().GraphOptimizationLevel.ORT_ENABLE_BASIC
        Session(traced, graph_optimization_level=level, optimized_model_filepath=str(folded))
        return onnx.load(folded).SerializeToString()


def _split(inputs: Any, size: int, dim: int = 0) -> list[Any]:
    """The exporter's own makes a sequence, behind which packed weights would stay unfolded."""
    op = _operators()
    starts = range(0, inputs.shape[dim], size)
    return [op.Slice(inputs, [start], [start + size], [dim]) for start in starts]


def _operators() -> Any:
    """They take seconds to import, and their annotations don't allow for traced values."""
    from onnxscript import opset20

    return opset20


def _linear(inputs: Any, weight: Any, bias: Any = None) -> Any:
    """With ``token = step · (levels − zero)``, the product is taken on the levels alone."""
    from onnx import TensorProto

    op = _operators()
    largest = op.ReduceMax(op.Abs(weight), [1])
    weight_step = op.Max(op.Div(largest, _WEIGHT_LEVELS), _LEAST_SCALE)
    weight_levels = op.Transpose(op.Round(op.Div(weight, weight_step)))
    weight_step = op.Transpose(weight_step)
    sums = op.Mul(op.ReduceSum(weight_levels, [0]), weight_step)
    bias = op.Mul(sums, 0.0) if bias is None else op.Unsqueeze(bias, [0])

    tokens = op.Flatten(inputs, axis=-1)
    low, high = op.Min(op.ReduceMin(tokens, [1]), 0.0), op.Max(op.ReduceMax(tokens, [1]), 0.0)
    step = op.Max(op.Div(op.Sub(high, low), _TOKEN_LEVELS), _LEAST_SCALE)
    zero = op.Round(op.Div(op.Neg(low), step))
    zero_level = op.Cast(op.Squeeze(zero, [1]), to=TensorProto.UINT8)
    levels = op.QuantizeLinear(tokens, op.Squeeze(step, [1]), zero_level, axis=0)

    product = op.MatMulInteger(levels, op.Cast(weight_levels, to=TensorProto.INT8))
    scaled = op.Mul(op.Mul(op.Cast(product, to=TensorProto.FLOAT), weight_step), step)
    # One pass takes off the zeros' share and adds the bias.
    factors = op.Pad(op.Mul(op.Neg(zero), step), [0, 0, 0, 1], 1.0)
    outputs = op.Gemm(factors, op.Concat(sums, bias, axis=0), scaled)
    return op.Reshape(outputs, [*inputs.shape[:-1], -1])
